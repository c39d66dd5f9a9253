// Counts what a model will hold when it is written: subgraphs, each function's body once, and the
// Identity nodes that outputs need. Constant nodes are data, and count as constants.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/api/report.h"
#include "core/ir/model.h"

namespace whittle {

GraphSize Measure(const Model& model);

// By operator, as in "Conv" and "com.microsoft::Attention". The keys are printable.
std::map<std::string, int64_t> CountOps(const Model& model);

}  // namespace whittle
