// ONNX Runtime, with its own optimizations off, as the judge of answers.
#pragma once

#include <onnx/onnx_pb.h>

#include <expected>
#include <map>
#include <string>
#include <vector>

#include "core/tensor/tensor.h"

namespace whittle::test {

// A long double holds every 64-bit integer and every double exactly.
struct Numbers {
  DType dtype = DType::kFloat;
  Ints shape;
  std::vector<long double> values;
};

using Feeds = std::map<std::string, Numbers>;
using Sizes = std::map<std::string, int64_t>;

// Seeded values for each input that has no default. A dimension that `sizes` lacks is 3.
Feeds RandomFeeds(const onnx::ModelProto& model, const Sizes& sizes = {}, unsigned seed = 0);

// The outputs for each set of feeds, or the runtime's complaint.
using Answers = std::vector<Numbers>;
std::expected<std::vector<Answers>, std::string> Run(const std::string& model, const std::vector<Feeds>& trials);

// The same, where some of the trials may fail.
std::vector<std::expected<Answers, std::string>> RunEach(const std::string& model, const std::vector<Feeds>& trials);

// ONNX Runtime overlooks some misfits, such as a Concat's empty part of another shape.
// It then leaves some of a buffer unwritten, and its answer changes with what the heap held.
bool DependsOnStrayMemory(const std::string& model, const Feeds& feeds);

enum class Tolerance : uint8_t { kRounding, kNone };

// Describes the first difference, or gives nothing.
std::string Difference(const Answers& wanted, const Answers& got, Tolerance tolerance);

// The same, for two models on each set of feeds. Throws if the first one does not run.
std::string Difference(const std::string& original, const std::string& optimized, const std::vector<Feeds>& trials,
                       Tolerance tolerance = Tolerance::kRounding);

}  // namespace whittle::test
