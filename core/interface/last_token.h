// Carries out --last-token.
#pragma once

#include "core/base/error.h"
#include "core/ir/model.h"

namespace whittle {

// Leaves only the last position in the output "logits". The rewrites then move that Slice ahead of the output layer.
Result<> KeepLastToken(Model& model);

}  // namespace whittle
