#pragma once

#include "core/convert/holds.h"
#include "core/convert/type_groups.h"
#include "core/convert/value_ranges.h"

namespace whittle::convert {

// Follows each hazard as far as it reaches. Against the flow, it holds the arithmetic ahead of an operand that must be
// exact, and that which prepares an input.
void HoldHazards(const Model& model, const TypeGroups& groups, const ValueRanges& ranges, Holds& holds);

}  // namespace whittle::convert
