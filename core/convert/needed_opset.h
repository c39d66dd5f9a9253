#pragma once

#include <cstdint>

#include "core/ir/model.h"
#include "core/ops/schemas.h"

namespace whittle::convert {

// The first opset, from the model's own on, at which its products and its quantized weights can have this type.
// It needs no facts.
int64_t NeededOpset(const Model& model, const ops::Schemas& schemas, DType dtype);

// Before this opset, a Cast lacks the type, or names it in another way.
inline int64_t OldestOpset(DType dtype) { return dtype == DType::kBfloat16 ? 13 : 7; }

}  // namespace whittle::convert
