#pragma once

#include "core/api/findings.h"
#include "core/convert/plan.h"
#include "core/convert/rescale.h"
#include "core/convert/value_ranges.h"

namespace whittle::convert {

// What a plan does to the model that the groups are of: all of a Conversion but its Casts and its runs.
Conversion Summarize(const TypeGroups& groups, const Plan& plan, const ValueRanges& ranges,
                     const Rescalings& rescalings);

}  // namespace whittle::convert
