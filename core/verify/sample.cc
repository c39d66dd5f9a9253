#include "core/verify/sample.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/tensor/numbers.h"
#include "core/verify/npz.h"
#include "core/verify/values.h"

namespace whittle::verify {
namespace {

bool Holds(DType dtype, Number value) {
  constexpr Number kFirstInfiniteHalf = 65520;
  const Number limit = dtype == DType::kFloat16 ? kFirstInfiniteHalf : 0x1.ffffffp127L;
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

Result<runtime::Feeds> ReadSample(const File& file, const Graph& graph) {
  std::vector<std::string_view> names;
  for (const Value* input : graph.inputs()) names.push_back(input->name());
  runtime::Feeds feeds;
  for (const auto& [name, array] : WHITTLE_TRY(ReadNpz(file))) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      return Fail(Reason::kOptionInvalid, fmt::format("the sample has an array {}, and the model has no such input; "
                                                      "name each array after its input, such as {}",
                                                      Quoted(name), Quoted(Nearest(name, names))));
    }
    feeds.emplace(name, WHITTLE_TRY(FitTo(*graph.inputs()[found - names.begin()], array, "the sample's")));
  }
  return feeds;
}

}  // namespace whittle::verify
