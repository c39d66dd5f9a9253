#include "core/ops/operands.h"
#include "core/rewrite/patch.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// If(constant) => the branch that it takes
Outcome InlineIf(const Node& root, Patch& patch) {
  const auto condition = ops::KnownInt(root.input(0));
  if (!condition) return Decline("the condition is not constant");
  const Graph* branch = ops::BranchOf(root, *condition != 0);
  return branch == nullptr ? Decline("the branch does not fit the node") : patch.Inline(*branch);
}

}  // namespace

std::vector<Rule> ControlFlow() {
  return {
      {.name = "inline-if",
       .description = "An If with a constant condition becomes the branch that it takes",
       .roots = {Op::kIf},
       .apply = InlineIf},
  };
}

}  // namespace whittle::rules
