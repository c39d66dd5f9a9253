// Judges the constants that a rule would write. A model may add a large number to round, add a small one to keep off
// zero, and scale in steps to stay within its type's range. `dtype` is the type in which the model computes.
#pragma once

#include <string_view>

#include "core/rewrite/patch.h"

namespace whittle {

inline constexpr double kMaxFloat16 = 65504;

inline constexpr Refusal kExtreme = "a constant is extreme";

// The largest magnitude in a constant of floating-point numbers. Infinity if it has a NaN, or cannot be read.
double MagnitudeOf(Patch& patch, const Value& constant);

// Whether a number of this size is there only for what it multiplies by, or adds.
bool IsModerateScale(double scale, DType dtype);
bool IsModerateShift(double shift, DType dtype);

// Whether x + (first + second) does what (x + first) + second does, even where x is -first.
bool CanMergeShifts(double first, double second, DType dtype);
bool CanMergeShifts(Patch& patch, const Value& first, const Value& second, DType dtype);

// Whether the sum of the two loses an element of `second`. Both are constants, and broadcast.
bool LosesTerm(Patch& patch, const Value& first, const Value& second, DType dtype);

// Whether `scaled`, which is `original` times some factors, neither overflows the type nor loses its digits to zero.
// Both have one shape, and are float or double.
bool StaysInRange(Patch& patch, const Value& original, const Value& scaled, DType dtype);

}  // namespace whittle
