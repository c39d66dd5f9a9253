#pragma once

#include <cstdint>

#include "core/ir/graph.h"

namespace whittle::ops {

// The elements of a value whose shape is certain, and otherwise zero.
int64_t KnownCount(const Value* value);

// About the most operations that a runtime spends on a node with its bodies, as far as sizes and counts tell.
double EstimateWork(const Node& node);

}  // namespace whittle::ops
