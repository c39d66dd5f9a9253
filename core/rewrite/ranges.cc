#include "core/rewrite/ranges.h"

#include <cmath>
#include <limits>

#include "core/ops/operands.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"

namespace whittle {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Limits {
  double max_scale;
  double max_shift;
  // A term this much smaller than another is a guard, of which their sum keeps too few digits.
  double guard_ratio;
  // And of one this much smaller it keeps next to none.
  double lost_ratio;
  double min_normal;
};

Limits LimitsOf(DType dtype) {
  if (dtype == DType::kFloat16) return {0x1p10, 16, 0x1p-5, 0x1p-11, 0x1p-14};
  if (dtype == DType::kBfloat16) return {0x1p40, 4, 0x1p-3, 0x1p-8, 0x1p-126};
  return {0x1p40, 256, 0x1p-10, 0x1p-20, dtype == DType::kDouble ? std::numeric_limits<double>::min() : 0x1p-126};
}

bool IsSmall(const Value& constant) { return constant.small_contents() != nullptr; }

double LargestOf(const Value& small) {
  const auto doubles = small.contents() == nullptr ? std::nullopt : small.contents()->AsDoubles();
  double largest = doubles ? 0 : kInfinity;
  for (const double real : doubles.value_or(std::vector<double>()))
    largest = std::isnan(real) ? kInfinity : std::max(largest, std::abs(real));
  return largest;
}

double ReduceMagnitudes(Patch& patch, Op reduction, const Value& constant) {
  if (!constant.is_constant() || constant.shape() == nullptr) return kInfinity;
  return LargestOf(EmitReduce(patch, reduction, Emit(patch, Abs(constant)), ops::AllAxes(constant.shape()->size())));
}

bool IsTrueAnywhere(Patch& patch, const Expr& condition) {
  return MagnitudeOf(patch, EmitCast(patch, Emit(patch, condition), DType::kFloat)) != 0;
}

// Whether some element of `small` is not zero and below `ratio` times the same element of `large`.
bool HasTinyElement(Patch& patch, const Value& small, const Value& large, double ratio) {
  const Expr magnitude = Abs(small);
  return IsTrueAnywhere(patch, And(Less(0, magnitude), Less(magnitude, Abs(large) * ratio)));
}

// Whether a normal number becomes one with too few digits left, or zero.
bool FlushesElement(Patch& patch, const Value& original, const Value& scaled, double min_normal) {
  constexpr double kSpareRange = 8;
  return IsTrueAnywhere(patch, And(Greater(Abs(original), min_normal), Less(Abs(scaled), min_normal / kSpareRange)));
}

}  // namespace

double MagnitudeOf(Patch& patch, const Value& constant) {
  if (IsSmall(constant)) return LargestOf(constant);
  // A maximum may pass over a NaN, and a mean does not.
  if (ReduceMagnitudes(patch, Op::kReduceMean, constant) == kInfinity) return kInfinity;
  return ReduceMagnitudes(patch, Op::kReduceMax, constant);
}

bool IsModerateScale(double scale, DType dtype) {
  const double max_scale = LimitsOf(dtype).max_scale;
  return std::abs(scale) <= max_scale && std::abs(scale) >= 1 / max_scale;
}

bool IsModerateShift(double shift, DType dtype) { return std::abs(shift) <= LimitsOf(dtype).max_shift; }

bool CanMergeShifts(double first, double second, DType dtype) {
  return IsModerateShift(first, dtype) && IsModerateShift(second, dtype) &&
         (second == 0 || std::abs(second) >= std::abs(first) * LimitsOf(dtype).guard_ratio);
}

bool CanMergeShifts(Patch& patch, const Value& first, const Value& second, DType dtype) {
  return CanMergeShifts(MagnitudeOf(patch, first), MagnitudeOf(patch, second), dtype) &&
         !LosesTerm(patch, first, second, dtype);
}

// Among many trained numbers, some are merely small by chance.
bool LosesTerm(Patch& patch, const Value& first, const Value& second, DType dtype) {
  constexpr int64_t kFewElements = 8;
  const bool is_handmade = second.type().static_shape().and_then(CountElements) <= kFewElements;
  return HasTinyElement(patch, second, first, is_handmade ? LimitsOf(dtype).guard_ratio : LimitsOf(dtype).lost_ratio);
}

bool StaysInRange(Patch& patch, const Value& original, const Value& scaled, DType dtype) {
  const double min_normal = LimitsOf(dtype).min_normal;
  const double mean = ReduceMagnitudes(patch, Op::kReduceMean, scaled);
  if (mean == kInfinity || (mean < min_normal && mean < ReduceMagnitudes(patch, Op::kReduceMean, original)))
    return false;
  if (dtype == DType::kFloat16 && ReduceMagnitudes(patch, Op::kReduceMax, scaled) > kMaxFloat16) return false;
  // Trained float weights have dead elements of any smallness, whose products count for nothing beside the mean.
  const bool is_trained = dtype != DType::kFloat16 && !IsSmall(scaled);
  return is_trained || !FlushesElement(patch, original, scaled, min_normal);
}

}  // namespace whittle
