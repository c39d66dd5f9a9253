#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/refusal.h"
#include "core/base/error.h"
#include "core/ir/model.h"

namespace whittle {

// Evaluates what our kernels cannot. It is an interface because ONNX Runtime needs a model's encoding, and core/fold
// knows none.
class Interpreter {
 public:
  // A tensor for each output, or why there are none.
  using Outcome = std::expected<std::vector<Tensor>, Refusal>;

  Interpreter() = default;
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  virtual ~Interpreter() = default;

  // Runs a model that has no inputs, and whose outputs are declared with their element types. An error ends the job.
  virtual Result<Outcome> Run(const Model& model) = 0;
};

}  // namespace whittle
