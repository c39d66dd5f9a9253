#include <algorithm>

#include "core/ops/op_def.h"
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

// Only for operators whose shape mismatches every runtime refuses, empty operands included.
bool HasShapeMismatch(const Node& node) {
  const ops::OpDef& def = ops::DefOf(node.op());
  const bool is_strict = def.axes == ops::Axes::kBroadcast || node.op() == Op::kMatMul;
  return is_strict && node.is_needed() && def.infer != nullptr && !def.infer(node);
}

// If(c) with one branch that cannot succeed => the other. ONNX Runtime infers both when it loads a model, and would
// refuse the whole of it once other rules have made the shape mismatch plain.
Outcome RemoveFailingBranch(const Node& root, Patch& patch) {
  const Graph* yes = ops::BranchOf(root, true);
  const Graph* no = ops::BranchOf(root, false);
  if (yes == nullptr || no == nullptr || ops::KnownInt(root.input(0))) return NoMatch();
  const bool yes_fails = std::ranges::any_of(yes->nodes(), HasShapeMismatch);
  if (yes_fails == std::ranges::any_of(no->nodes(), HasShapeMismatch)) return NoMatch();
  return patch.Inline(yes_fails ? *no : *yes);
}

}  // namespace

std::vector<Rule> ControlFlow() {
  using enum Exactness;
  using enum Op;
  return {
      {"inline-if", "An If with a constant condition becomes the branch that it takes", {kIf}, kBitExact, InlineIf},
      {"remove-failing-branch",
       "An If with a branch whose sizes cannot fit becomes the other branch",
       {kIf},
       kBitExact,
       RemoveFailingBranch},
  };
}

}  // namespace whittle::rules
