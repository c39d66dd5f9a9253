#pragma once

#include <vector>

#include "core/api/report.h"
#include "core/ir/model.h"

namespace whittle {

// What stayed in the result and why, the largest group first. The summary must have its input and its passes.
std::vector<Explanation> Explain(const Model& result, const Summary& summary);

}  // namespace whittle
