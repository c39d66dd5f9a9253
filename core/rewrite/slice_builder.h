// A builder, as those of builders.h, for a Slice of one axis.
#pragma once

#include "core/rewrite/builders.h"

namespace whittle {

inline const Value& EmitSlice(Patch& patch, const Value& x, int64_t axis, int64_t start, int64_t end) {
  constexpr int64_t kListsAreOperands = 10;
  if (patch.opset() < kListsAreOperands)
    return patch.Emit(Op::kSlice, {&x}, {{"starts", Ints{start}}, {"ends", Ints{end}}, {"axes", Ints{axis}}});
  return patch.Emit(Op::kSlice,
                    {&x, &IntsConstant(patch, {start}), &IntsConstant(patch, {end}), &IntsConstant(patch, {axis})});
}

}  // namespace whittle
