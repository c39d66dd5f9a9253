// Removes nodes that hand on their input unchanged.

#include <algorithm>
#include <array>
#include <ranges>

#include "core/ir/outputs.h"
#include "core/ops/operands.h"
#include "core/rewrite/patch.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Identity(x) => x
Outcome RemoveIdentity(const Node& root, Patch& patch) {
  if (ReplacingNeedsCopy(*root.output(0), *root.input(0))) return Decline("it gives a graph output a name of its own");
  return patch.Replace(*root.input(0));
}

Outcome CancelNegations(const Node& root, Patch& patch) {
  static const m::Var x;
  static const m::Pattern pattern = -(-x);
  const m::Match at = m::Find(pattern, root);
  return at ? patch.Replace(at[x]) : NoMatch();
}

// Dropout(x) => x, with a mask that is all true
Outcome RemoveDropout(const Node& root, Patch& patch) {
  if (patch.options().keeps_training) return Decline(kKeptForTraining);
  if (root.input(2) != nullptr && ops::KnownInt(root.input(2)) != 0) return Decline("it may be in training mode");
  const Value* x = root.input(0);
  if (root.output(1) == nullptr || !root.output(1)->is_needed()) return patch.Replace(*x);
  // Before it had a training mode, the mask at inference was not specified, and ONNX Runtime's is all false.
  if (root.opset() < 12) return Decline("runtimes differ on its mask before opset 12");
  const Attribute all_true{.name = "value", .value = Tensor::OfInts(DType::kBool, {1}, std::array{int64_t{1}})};
  return patch.Replace({x, &patch.Emit(Op::kConstantOfShape, {&patch.Emit(Op::kShape, {x})}, {all_true})});
}

// Pad(x, zeros) => x
Outcome RemoveZeroPad(const Node& root, Patch& patch) {
  const auto pads = ops::ListOf(root, "pads", 1).values;
  if (!pads || std::ranges::any_of(*pads, [](int64_t amount) { return amount != 0; })) return NoMatch();
  return patch.Replace(*root.input(0));
}

// Transpose(x, [0, 1, ...]) => x
Outcome RemoveNoOpTranspose(const Node& root, Patch& patch) {
  const auto perm = ops::PermutationOf(root);
  if (!perm || !std::ranges::equal(*perm, std::views::iota(ptrdiff_t{0}, std::ssize(*perm)))) return NoMatch();
  const Shape* shape = root.input(0)->shape();
  // Some runtimes read an empty perm as a missing one.
  if (perm->empty() && (shape == nullptr || !shape->empty())) return NoMatch();
  return patch.Replace(*root.input(0));
}

}  // namespace

std::vector<Rule> NoOps() {
  using enum Exactness;
  using enum Op;
  return {
      {"remove-identity",
       "Identity goes, unless a graph output needs it for its name",
       {kIdentity},
       kBitExact,
       RemoveIdentity},
      {"cancel-negations", "Two Neg nodes in a row cancel", {kNeg}, kBitExact, CancelNegations},
      {"remove-dropout",
       "Dropout at inference goes, and its mask becomes all true",
       {kDropout},
       kBitExact,
       RemoveDropout},
      {"remove-zero-pad", "A Pad that adds nothing goes", {kPad}, kBitExact, RemoveZeroPad},
      {"remove-still-transpose",
       "A no-op Transpose, which moves no axis, goes",
       {kTranspose},
       kBitExact,
       RemoveNoOpTranspose},
  };
}

}  // namespace whittle::rules
