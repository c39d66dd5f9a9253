#pragma once

#include <span>

#include "core/base/error.h"
#include "core/rewrite/rule.h"
#include "core/rewrite/tally.h"
#include "core/rewrite/workspace.h"

namespace whittle {

// Tries the rules, in order, on every node at every depth, and again on each node that a change touches.
Result<> RunRules(Workspace& workspace, std::span<const Rule* const> rules, Tally& tally);

}  // namespace whittle
