// Decides which groups take the new type.
#pragma once

#include <vector>

#include "core/convert/holds.h"
#include "core/convert/type_groups.h"

namespace whittle::convert {

struct Plan {
  // By group.
  std::vector<bool> converts;
  std::vector<const char*> reasons;  // For one that is held. Others stay only where that saves Casts.
};

// Converts every product and weight that is not held, and of the rest as much as leaves the fewest Casts.
Plan PlanFewestCasts(const TypeGroups& groups, const Holds& holds);

// Converts all that is not held.
Plan PlanAll(const TypeGroups& groups, const Holds& holds);

}  // namespace whittle::convert
