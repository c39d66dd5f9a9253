// Computes the quantized tensors, as plans: in blocks, on the job's device.
#pragma once

#include <map>
#include <optional>

#include "core/fold/plan_executor.h"
#include "core/quantize/plan.h"

namespace whittle::quantize {

// With blocks, ONNX Runtime's operators take `codes` as [rows, blocks, bytes] and the others as [rows, blocks], and so
// does a table under any target. A standard product takes [k padded to whole blocks, rows] and [blocks, rows].
// Without blocks, `scales` are [rows], and `codes` are [k, rows] for a product and otherwise [rows, k].
struct Encoded {
  // The zero point of uint8 codes without blocks.
  static constexpr int64_t kMiddleCode = 128;

  Tensor codes;
  Tensor scales;
  std::optional<Tensor> zero_points;
};

class Encoder {
 public:
  // Real inputs allow error feedback. On made-up ones it does harm.
  Encoder(const Plan& plan, bool has_error_feedback, PlanExecutor& executor)
      : plan_(plan), has_error_feedback_(has_error_feedback), executor_(executor) {}

  // Computes what no earlier call has, in one plan, so that a device's transfers overlap its work.
  Result<> Encode(const Forms& forms);
  const Encoded& Get(size_t weight, Form form) const { return encoded_.at({weight, form}); }

 private:
  const Plan& plan_;
  bool has_error_feedback_;
  PlanExecutor& executor_;
  std::map<std::pair<size_t, Form>, Encoded> encoded_;
};

}  // namespace whittle::quantize
