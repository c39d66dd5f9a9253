// What Whittle and the program that runs ONNX Runtime for it both speak of.
#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/onnx/import.h"
#include "core/tensor/tensor.h"

namespace whittle::runtime {

struct ModelFiles {
  std::shared_ptr<const File> model;
  OpenDataFile open_data_file;
};

// Hears of the rows that a Tap of measuring.h has seen, during a run.
using TakeRows = std::function<Result<>(int64_t tap, const Tensor& rows)>;

struct SessionOptions {
  // The random nodes that get a seed of their own, by RandomKey. The others share one.
  std::set<std::string> seeded_apart;
  // Moves the last bits of the weights, to see how far rounding can move the outputs.
  bool jitters = false;
  // Reads small external tensors into the model, where shape inference needs them. No runtime would.
  bool embeds_small_tensors = false;
  // With the runtime's own optimizations on, as it is deployed.
  bool optimizes = false;
  // Only to see whether the model loads: its external tensors are never read.
  bool omits_weights = false;
  // The model has the operators of measuring.h, and computes in float what it declares as float16. It reads its
  // weights from this many files, whose locations are their numbers.
  std::optional<int64_t> measured_weight_files;
  TakeRows take_rows;  // It stays in our process.
  // What fresh memory holds. An output that changes with it comes from memory that the runtime never wrote.
  uint8_t filler = 0;
  std::stop_token stop_token;  // It stays in our process.
};

struct OrtError {
  enum class Kind : uint8_t {
    kRefused,
    kUnsupported,  // It has no kernel for a node, or does not know an opset. That is no fault of the model's.
    kCrashed,
    kOverBudget,  // A fold has passed a bound that depends on the model alone.
    kStarved,     // It ran out of the machine's memory, or was killed. Another run could succeed.
    kOutOfTime,
  };

  std::string message;  // Printable.
  Kind kind = Kind::kRefused;

  // What the machine allows must not decide what a result is, so such an error fails the job, with `job_reason`.
  bool blames_machine() const { return kind == Kind::kStarved || kind == Kind::kOutOfTime; }
  Reason job_reason() const { return kind == Kind::kOutOfTime ? Reason::kJobTimeLimit : Reason::kMemoryLimit; }
  bool blames_model() const { return kind == Kind::kRefused || kind == Kind::kCrashed; }
};

template <class T = void>
using RunResult = std::expected<T, OrtError>;

using Feeds = std::map<std::string, Tensor>;
// One output: a tensor, the tensors inside a sequence or a map, or none for an empty optional.
using OutputValue = std::vector<Tensor>;

bool MayBeRandom(std::string_view op_type);
// What a node is known by in two models.
std::string RandomKey(const std::string& node_name, const std::string& first_output);

}  // namespace whittle::runtime
