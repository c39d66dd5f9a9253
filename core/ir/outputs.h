// In the IR any value may be a graph's output. In a file an output is a name, so export adds an Identity
// where the value cannot take that name.
#pragma once

#include <cstddef>
#include <vector>

#include "core/ir/graph.h"

namespace whittle {

// For each output of the graph, whether it needs an Identity.
std::vector<bool> OutputsNeedingCopies(const Graph& graph);

// Whether returning `replacement` wherever `value` is returned would need an Identity.
bool ReplacingNeedsCopy(const Value& value, const Value& replacement);

}  // namespace whittle
