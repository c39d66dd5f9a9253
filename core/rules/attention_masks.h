#pragma once

#include "core/rewrite/patch.h"

namespace whittle::rules {

// The largest magnitude that an element of an additive mask can have, by following how the model computes it. Infinity
// if any step can overflow its type, or is not understood. An integer input holds only 0 and 1 if `inputs_are_flags`.
double MaskMagnitude(Patch& patch, const Value& mask, bool inputs_are_flags);

// The same, without the elements that a Where sets to -inf.
double MagnitudeBesideHidden(Patch& patch, const Value& mask, bool inputs_are_flags);

// Whether a large element of one may meet a large one of the other sign. Added in turn, the two wipe out a score that
// their sum leaves as it is.
bool MasksMayCancel(Patch& patch, const Value& first, const Value& second, bool inputs_are_flags);

}  // namespace whittle::rules
