#pragma once

#include "core/base/error.h"
#include "core/ir/model.h"

namespace whittle {

// Checks the IR's own invariants: each operand is defined before its use, in the same graph or an enclosing
// one, and use lists, owners and producers agree. A failure is our bug, whatever the model.
Result<> Verify(const Model& model);

}  // namespace whittle
