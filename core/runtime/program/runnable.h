// A model's files, made fit for ONNX Runtime to load from memory. This reads them without the IR, so that a fault in
// import or export shows as a difference.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/runtime/types.h"

namespace whittle::runtime {

struct Mapping {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// The runtime makes its own copy of every weight, so a second one in our memory would be waste.
RunResult<Mapping> Map(const File& file);

// Every bfloat16 is widened to float, which the runtime can compute with, and every random node has a seed.
// No location in it comes from the model, so the runtime opens no file.
struct Runnable {
  std::string model;
  // The tensors that lie outside the model. Each has its index as its location.
  std::vector<std::string_view> weights;
  std::vector<std::shared_ptr<const void>> owners;
};

using FetchDataFile = std::function<std::shared_ptr<const File>(const std::string& location)>;

// The model must have passed ImportModel.
RunResult<Runnable> MakeRunnable(std::string_view model, const FetchDataFile& fetch, const SessionOptions& options);

}  // namespace whittle::runtime
