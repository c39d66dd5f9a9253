#pragma once

#include <map>
#include <utility>

#include "core/fold/plan_executor.h"
#include "core/ir/graph.h"

namespace whittle::convert {

// Computes a conversion's new constants as plans: in blocks, on the job's device.
class WeightCaster {
 public:
  explicit WeightCaster(PlanExecutor& executor) : executor_(executor) {}

  // Each constant is cast once, in however many clones of a model it is asked for.
  Result<Tensor> Cast(const Value& constant, DType dtype);
  Result<Tensor> Cast(const Tensor& tensor, DType dtype) { return Compute(tensor, 0, dtype); }
  // Times two to the power of `exponent`.
  Result<Tensor> Scale(const Tensor& tensor, int exponent) { return Compute(tensor, exponent, tensor.dtype()); }

 private:
  Result<Tensor> Compute(const Tensor& tensor, int exponent, DType dtype);

  PlanExecutor& executor_;
  std::map<std::pair<size_t, DType>, Tensor> cast_;  // By value id.
};

}  // namespace whittle::convert
