#pragma once

#include <cstdint>

#include "core/ir/model.h"
#include "core/ops/schemas.h"

namespace whittle::convert {

// The first opset, from the model's own on, at which its products and its quantized weights can have a 16-bit type.
// It needs no facts.
int64_t NeededOpset(const Model& model, const ops::Schemas& schemas, DType half);

}  // namespace whittle::convert
