// ONNX Runtime's library, on one thread of the CPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/program/heap.h"
#include "core/runtime/program/measuring_ops.h"
#include "core/runtime/program/runnable.h"

namespace Ort {
struct Session;
}  // namespace Ort

namespace whittle::runtime {

// Gives its version. The rest may be used only once this has succeeded.
RunResult<std::string> LoadOrt();

Heap& OrtHeap();

class LoadedModel {
 public:
  static RunResult<LoadedModel> Load(Runnable runnable, bool optimizes, MeasuringOps* measuring = nullptr);

  // One value for each name.
  RunResult<std::vector<OutputValue>> Run(const Feeds& feeds, const std::vector<std::string>& outputs) const;

 private:
  // The runtime may point into them.
  std::vector<std::shared_ptr<const void>> weights_;
  std::shared_ptr<Ort::Session> session_;
};

}  // namespace whittle::runtime
