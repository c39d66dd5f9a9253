#include "core/convert/weight_caster.h"

#include <cmath>

#include "core/base/text.h"
#include "core/ops/plan_builder.h"

namespace whittle::convert {

Result<Tensor> WeightCaster::Cast(const Value& constant, DType dtype) {
  const std::pair key(constant.id(), dtype);
  if (!cast_.contains(key)) cast_.emplace(key, WHITTLE_TRY(Cast(*constant.contents(), dtype)));
  return cast_.at(key);
}

Result<Tensor> WeightCaster::Compute(const Tensor& tensor, int exponent, DType dtype) {
  if (tensor.count() == 0) return Tensor(dtype, tensor.shape(), Bytes());
  ops::PlanBuilder builder;
  ops::Array array = builder.Load(tensor);
  if (exponent != 0) array = builder.Map(kernels::kMul, {array, builder.Number(std::ldexp(1.0, exponent), array)});
  builder.plan().results = {builder.Convert(array, dtype).step};
  WHITTLE_CHECK(!builder.refusal());
  const PlanExecutor::Outcome outcome = WHITTLE_TRY(executor_.Run(builder.plan(), /*nodes=*/1));
  if (!outcome) {
    return Fail(Reason::kDeviceUnavailable,
                "a weight could not be converted (" + Printable(outcome.error().message) + "); use --device cpu");
  }
  Tensor result(dtype, tensor.shape(), outcome->front());
  if (!result.is_small()) result.set_provenance({.data_file = tensor.provenance().data_file});
  return result;
}

}  // namespace whittle::convert
