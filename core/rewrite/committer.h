#pragma once

#include <optional>
#include <vector>

#include "core/rewrite/pass_context.h"
#include "core/rewrite/patch.h"

namespace whittle {

// The nodes on which a rule may now match, or nothing if the graph is as it was.
using Touched = std::optional<std::vector<const Node*>>;

// Checks the patch behind a rule's outcome, makes it part of the graph, and counts what happened. The cost
// follows the patch and not the graph.
Result<Touched> Commit(Patch& patch, const Outcome& outcome, const Rule& rule);

}  // namespace whittle
