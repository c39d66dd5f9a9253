#pragma once

#include "core/convert/holds.h"
#include "core/ir/model.h"

namespace whittle::convert {

// Adds the nodes that a runtime would no longer fuse, or would crash on, in a 16-bit type.
void HoldForRuntimes(const Model& model, DType half, Holds& holds);

}  // namespace whittle::convert
