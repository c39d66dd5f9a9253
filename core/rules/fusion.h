// What the rules that add a fused operator have in common.
#pragma once

#include <string_view>

#include "core/rewrite/patch.h"

namespace whittle::rules {

// Why the result may not gain this operator on this element type, or nothing.
MaybeRefusal WhyNotFused(const Patch& patch, Op op, DType dtype);

// A request for an opset or a target accepts fused operators that take only ordinary inputs: no empty batch, and masks
// of 0 and 1.
inline bool AsksForFusions(const Options& options) { return options.opset || options.target != Target::kOnnx; }

// The size that this is in every run in which no axis is empty.
Dim UnlessEmpty(const Dim& size);
inline bool AreEqualUnlessEmpty(const Dim& a, const Dim& b) { return ProvablyEqual(UnlessEmpty(a), UnlessEmpty(b)); }

}  // namespace whittle::rules
