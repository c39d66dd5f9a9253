#pragma once

#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/verify/trials.h"

namespace whittle::verify {

// For each output, whether an input's values reach it. A constant, or a size, rightly stays the same.
std::vector<bool> FollowsValues(const Model& model);

// For each output, why agreeing on these trials would prove nothing; or nothing, if it would.
std::vector<std::string> FindVacuousOutputs(const Model& original, const Trials& trials);

}  // namespace whittle::verify
