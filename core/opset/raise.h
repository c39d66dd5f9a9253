// Carries out --opset.
#pragma once

#include <cstdint>

#include "core/base/error.h"
#include "core/ir/model.h"
#include "core/ops/schemas.h"

namespace whittle {

// Upgrades every standard node, in subgraphs and functions too, for a later opset. Facts must be fresh, since some
// steps need a rank or a type. An error names the first node that has no form there.
Result<> RaiseOpset(Model& model, const ops::Schemas& schemas, int64_t opset);

}  // namespace whittle
