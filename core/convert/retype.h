// Carries out a plan.
#pragma once

#include <cstdint>

#include "core/convert/plan.h"
#include "core/convert/weight_caster.h"

namespace whittle::convert {

// `model` is the one that the groups are of, or a clone of it. Every type stays known. Gives the number of Casts that
// it has added.
Result<int64_t> Retype(Model& model, const TypeGroups& groups, const Plan& plan, WeightCaster& caster);

}  // namespace whittle::convert
