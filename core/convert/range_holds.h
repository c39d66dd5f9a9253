#pragma once

#include "core/convert/holds.h"
#include "core/convert/type_groups.h"
#include "core/convert/value_ranges.h"

namespace whittle::convert {

// Adds the values whose magnitudes do not suit the new type, and the nodes that no run has reached.
void HoldOutOfRange(const TypeGroups& groups, const ValueRanges& ranges, Holds& holds);

}  // namespace whittle::convert
