// In the IR any value may be a graph's output. In a file an output is a name, so export adds an Identity
// where the value cannot take that name.
#pragma once

#include <cstddef>
#include <vector>

#include "core/ir/graph.h"

namespace whittle {

// For an output such as the shape of a scalar. OpenVINO reads it rightly as the list of a Constant node, from opset 13
// on, and otherwise only behind an Identity.
bool IsWrittenAsEmptyList(const Value& value, int64_t opset);

// For each output of the graph, whether it needs an Identity.
std::vector<bool> OutputsNeedingCopies(const Graph& graph, int64_t opset);

// Whether returning `replacement` wherever `value` is returned would need an Identity.
bool ReplacingNeedsCopy(const Value& value, const Value& replacement);

}  // namespace whittle
