// Identities of elementwise arithmetic and logic. None is wrong for NaN or infinity.

#include <cmath>
#include <limits>

#include "core/rewrite/builders.h"
#include "core/rules/attention_scales.h"
#include "core/rules/matching.h"
#include "core/rules/ranges.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// A scalar cannot broadcast `x`, even if the shape of that is unknown.
bool CannotBroadcast(const Value& constant, const Value& x, const Value& result) {
  return HaveSameShape(x, result) || constant.type().static_shape() == Ints();
}

Outcome DropNeutral(const Node& root, Patch& patch, double neutral, bool commutes) {
  for (const size_t slot : {1, 0}) {
    if ((slot == 0 && !commutes) || FillOf(root.input(slot)) != neutral) continue;
    const Value& x = *root.input(1 - slot);
    return CannotBroadcast(*root.input(slot), x, *root.output(0)) ? patch.Replace(x)
                                                                  : Decline("the constant may broadcast the result");
  }
  return NoMatch();
}

// x * 1, x / 1, x and true, x or false, x xor false => x
Outcome RemoveNeutralOperand(const Node& root, Patch& patch) {
  return DropNeutral(root, patch, root.op() == Op::kOr || root.op() == Op::kXor ? 0 : 1, root.op() != Op::kDiv);
}

// x + 0, x - 0, x ^ 1 => x, but for the sign of a zero or a last bit
Outcome RemoveZeroTerm(const Node& root, Patch& patch) {
  return DropNeutral(root, patch, root.op() == Op::kPow ? 1 : 0, root.op() == Op::kAdd);
}

// Relu(Relu(x)) => Relu(x), and the like
Outcome RemoveRepeat(const Node& root, Patch& patch) {
  return ops::ProducerIf(root.input(0), root.op()) == nullptr ? NoMatch() : patch.Replace(*root.input(0));
}

// Not(Not(c)) => c, and Where(Not(c), a, b) => Where(c, b, a)
Outcome AbsorbNot(const Node& root, Patch& patch) {
  const Node* inner = ops::ProducerIf(root.input(0), Op::kNot);
  if (inner == nullptr) return NoMatch();
  if (root.op() == Op::kNot) return patch.Replace(*inner->input(0));
  return patch.Replace(Draft(patch, root).SetInputs({inner->input(0), root.input(2), root.input(1)}).Emit());
}

// Where(true, a, b) => a
Outcome DecideWhere(const Node& root, Patch& patch) {
  const auto condition = FillOf(root.input(0));
  if (!condition) return NoMatch();
  const Value& chosen = *root.input(*condition != 0 ? 1 : 2);
  return HaveSameShape(chosen, *root.output(0)) ? patch.Replace(chosen)
                                                : Decline("the other operands may broadcast the result");
}

struct Scaling {
  const Value* x;
  double factor;
};

// x * c, c * x or x / c, for a float scalar c.
std::optional<Scaling> ScalingOf(const Node* node) {
  if (node == nullptr || (node->op() != Op::kMul && node->op() != Op::kDiv) ||
      node->output(0)->dtype() != DType::kFloat)
    return std::nullopt;
  for (const size_t slot : {1, 0}) {
    const auto fill = FillOf(node->input(slot));
    const Value* x = node->input(1 - slot);
    if (!fill || (slot == 0 && node->op() == Op::kDiv) || !CannotBroadcast(*node->input(slot), *x, *node->output(0)))
      continue;
    return Scaling{.x = x, .factor = node->op() == Op::kDiv ? 1 / *fill : *fill};
  }
  return std::nullopt;
}

std::optional<float> JointFactor(const Scaling& a, const Scaling& b) {
  const bool is_moderate = IsModerateScale(a.factor, DType::kFloat) && IsModerateScale(b.factor, DType::kFloat);
  return is_moderate ? std::optional(static_cast<float>(a.factor * b.factor)) : std::nullopt;
}

const Value& Scale(Patch& patch, const Value& x, float factor) {
  return patch.Emit(Op::kMul, {&x, &patch.Constant(Tensor::OfFloats({}, {&factor, 1}))});
}

// (x * a) / b => x * (a / b)
Outcome MergeScales(const Node& root, Patch& patch) {
  const auto outer = ScalingOf(&root);
  const auto inner = outer ? ScalingOf(SoleProducer(outer->x)) : std::nullopt;
  if (!outer || !inner || root.output(0)->is_constant()) return NoMatch();
  const auto factor = JointFactor(*inner, *outer);
  return factor ? patch.Replace(Scale(patch, *inner->x, *factor)) : Decline(kExtreme);
}

// MatMul(q * a, k * b) => MatMul(q * (a * b), k). Exporters scale before the product so that it stays in range if the
// model is later converted to float16.
Outcome MergeProductScales(const Node& root, Patch& patch) {
  const auto left = ScalingOf(SoleProducer(root.input(0)));
  const auto right = ScalingOf(SoleProducer(root.input(1)));
  if (!left || !right || left->x->is_constant() || right->x->is_constant()) return NoMatch();
  if (HasScalesFromRoots(root)) return Decline(kFusersLookForScale);
  const auto factor = JointFactor(*left, *right);
  const bool both_shrink = std::abs(left->factor) <= 1 && std::abs(right->factor) <= 1;
  if (!factor || !both_shrink || !IsModerateScale(*factor, DType::kFloat16)) return Decline(kExtreme);
  return patch.Replace(Draft(patch, root).SetInputs({&Scale(patch, *left->x, *factor), right->x}).Emit());
}

// y * Reciprocal(x) => y / x
Outcome DivideForReciprocal(const Node& root, Patch& patch) {
  for (const size_t slot : {1, 0}) {
    const Node* reciprocal = SoleProducerIf(root.input(slot), Op::kReciprocal);
    if (reciprocal == nullptr || root.input(slot)->is_constant()) continue;
    if (!HaveSameShape(*root.input(slot), *root.output(0))) return Decline("one reciprocal serves many products");
    return patch.Replace(patch.Emit(Op::kDiv, {root.input(1 - slot), reciprocal->input(0)}));
  }
  return NoMatch();
}

struct Clamp {
  const Value* x;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// Relu, or Clip, Min or Max with constant scalar bounds, on floats.
std::optional<Clamp> ClampOf(const Node* node) {
  if (node == nullptr || node->output(0) == nullptr || node->output(0)->dtype() != DType::kFloat) return std::nullopt;
  const auto bound = [&](size_t slot, double fallback) -> std::optional<double> {
    if (node->input(slot) == nullptr) return fallback;
    return node->input(slot)->type().static_shape() == Ints() ? FillOf(node->input(slot)) : std::nullopt;
  };
  constexpr double kMost = std::numeric_limits<float>::max();
  Clamp clamp{.x = node->input(0)};
  std::optional<double> low = node->op() == Op::kRelu ? 0 : clamp.low;
  std::optional<double> high = clamp.high;
  if (node->op() == Op::kClip && ClipTakesInputs(node->opset())) {
    low = bound(1, -kMost);
    high = bound(2, kMost);
  } else if ((node->op() == Op::kMax || node->op() == Op::kMin) && node->input_count() == 2) {
    (node->op() == Op::kMax ? low : high) = bound(1, 0);
  } else if (node->op() != Op::kRelu) {
    return std::nullopt;
  }
  return low && high && *low <= *high ? std::optional(Clamp{clamp.x, *low, *high}) : std::nullopt;
}

// Clip(Relu(x)) => Clip(x), and the like
Outcome MergeClamps(const Node& root, Patch& patch) {
  const auto outer = ClampOf(&root);
  const auto inner = outer ? ClampOf(SoleProducer(outer->x)) : std::nullopt;
  if (!outer || !inner || !ClipTakesInputs(root.opset()) || root.output(0)->is_constant()) return NoMatch();
  // Clamping the inner bounds, and not intersecting, is right where the ranges do not meet too.
  const auto bound = [&](double value) {
    const auto clamped = static_cast<float>(std::clamp(value, outer->low, outer->high));
    return &patch.Constant(Tensor::OfFloats({}, {&clamped, 1}));
  };
  return patch.Replace(patch.Emit(Op::kClip, {inner->x, bound(inner->low), bound(inner->high)}));
}

}  // namespace

std::vector<Rule> Arithmetic() {
  using enum Op;
  constexpr Numerics kRounds = Numerics::kRounding;
  return {
      {.name = "remove-neutral-operand",
       .description = "x * 1, x / 1, and logic with a constant that changes nothing, go",
       .roots = {kMul, kDiv, kAnd, kOr, kXor},
       .apply = RemoveNeutralOperand},
      {.name = "remove-zero-term",
       .description = "x + 0, x - 0 and x to the power 1 go",
       .roots = {kAdd, kSub, kPow},
       .numerics = kRounds,
       .keeps_arithmetic = true,
       .apply = RemoveZeroTerm},
      {.name = "remove-repeat",
       .description = "A second Relu, Abs, Ceil, Floor, Round or Sign goes",
       .roots = {kRelu, kAbs, kCeil, kFloor, kRound, kSign},
       .apply = RemoveRepeat},
      // ONNX Runtime's Where treats the sign of a zero differently on its two sides.
      {.name = "absorb-not",
       .description = "Not before another Not or a Where goes",
       .roots = {kNot, kWhere},
       .numerics = kRounds,
       .keeps_arithmetic = true,
       .apply = AbsorbNot},
      {.name = "decide-where",
       .description = "A Where with a constant condition is the side that it takes",
       .roots = {kWhere},
       .numerics = kRounds,
       .keeps_arithmetic = true,
       .apply = DecideWhere},
      {.name = "merge-scales",
       .description = "Two multiplications or divisions by scalars become one",
       .roots = {kMul, kDiv},
       .numerics = kRounds,
       .apply = MergeScales},
      {.name = "merge-product-scales",
       .description = "Scalar factors on both sides of a MatMul become one, on its left side",
       .roots = {kMatMul},
       .numerics = kRounds,
       .apply = MergeProductScales},
      {.name = "divide-for-reciprocal",
       .description = "A product with a Reciprocal becomes a Div",
       .roots = {kMul},
       .numerics = kRounds,
       .apply = DivideForReciprocal},
      {.name = "merge-clamps",
       .description = "Two of Clip, Relu, Min and Max with constant bounds become one Clip",
       .roots = {kClip, kRelu, kMin, kMax},
       .numerics = kRounds,
       .keeps_arithmetic = true,
       .apply = MergeClamps},
  };
}

}  // namespace whittle::rules
