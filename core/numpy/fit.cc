#include "core/numpy/fit.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/text.h"
#include "core/tensor/numbers.h"

namespace whittle::numpy {
namespace {

bool Holds(DType dtype, Number value) {
  constexpr Number kFirstInfiniteFloat16 = 65520;
  const Number limit = dtype == DType::kFloat16 ? kFirstInfiniteFloat16 : 0x1.ffffffp127L;
  const bool overflows =
      IsFloatingPoint(dtype) && dtype != DType::kDouble && std::isfinite(value) && std::abs(value) >= limit;
  return !overflows && Fits(value, dtype);
}

}  // namespace

Result<Tensor> FitTo(const Value& input, const Tensor& array, std::string_view subject) {
  const DType dtype = RunType(input.dtype());
  const bool has_shape =
      input.type().is_tensor() && AreCompatible(input.type(), input.type().WithShape(ShapeOf(array.shape())));
  if (has_shape && array.dtype() == dtype) return array;
  if (has_shape && HoldsNumbers(array.dtype()) && HoldsNumbers(dtype)) {
    for (int64_t i = 0; i < array.count(); ++i) {
      if (Holds(dtype, NumberAt(array, i))) continue;
      return Fail(Reason::kOptionInvalid,
                  fmt::format("{} {} holds {:g}, which is no {}; give an array that fits", subject,
                              Quoted(input.name()), NumberAt(array, i), NameOf(dtype)));
    }
    return MakeTensor(dtype, array.shape(), [&](int64_t i) { return NumberAt(array, i); });
  }
  return Fail(Reason::kOptionInvalid,
              fmt::format("{} {} is {}, and the model takes {}; give an array that fits", subject, Quoted(input.name()),
                          Printable(Type::Of(array).ToString()), Printable(input.type().ToString())));
}

}  // namespace whittle::numpy
