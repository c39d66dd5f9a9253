#pragma once

#include <span>

#include "core/base/error.h"
#include "core/rewrite/pass_context.h"
#include "core/rewrite/rule.h"

namespace whittle {

// Tries the rules, in order, on every node at every depth, and again on each node that a change touches.
Result<> RunRules(PassContext& context, std::span<const Rule* const> rules);

}  // namespace whittle
