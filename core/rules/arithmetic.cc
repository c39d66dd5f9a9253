// Identities of elementwise arithmetic and logic. None is wrong for NaN or infinity.

#include <cmath>
#include <limits>

#include "core/ops/views.h"
#include "core/rewrite/attention_scales.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rewrite/ranges.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// A scalar cannot broadcast `x`, even if the shape of that is unknown.
bool CannotBroadcast(const Value& constant, const Value& x, const Value& result) {
  return HaveSameShape(x, result) || constant.type().static_shape() == Ints();
}

Outcome DropNeutral(const Node& root, Patch& patch, const Value& x, const Value& neutral) {
  return CannotBroadcast(neutral, x, *root.output(0)) ? patch.Replace(x)
                                                      : Decline("the constant may broadcast the result");
}

Outcome RemoveNeutralOperand(const Node& root, Patch& patch) {
  static const m::Var x, neutral;
  static const m::Pattern one = m::Bind(neutral, m::Filled(1)), zero = m::Bind(neutral, m::Filled(0));
  static const m::Pattern pattern = m::AnyOf({x * one, x / one, m::And(x, one), m::Or(x, zero), m::Xor(x, zero)});
  const m::Match at = m::Find(pattern, root);
  return at ? DropNeutral(root, patch, at[x], at[neutral]) : NoMatch();
}

// These are x but for the sign of a zero, or a last bit.
Outcome RemoveZeroTerm(const Node& root, Patch& patch) {
  static const m::Var x, neutral;
  static const m::Pattern one = m::Bind(neutral, m::Filled(1)), zero = m::Bind(neutral, m::Filled(0));
  static const m::Pattern pattern = m::AnyOf({x + zero, x - zero, m::Pow(x, one)});
  const m::Match at = m::Find(pattern, root);
  return at ? DropNeutral(root, patch, at[x], at[neutral]) : NoMatch();
}

Outcome RemoveRepeat(const Node& root, Patch& patch) {
  const auto twice = [](m::Operator op) { return op(op()); };
  static const m::Pattern pattern =
      m::AnyOf({twice(m::Relu), twice(m::Abs), twice(m::Ceil), twice(m::Floor), twice(m::Round), twice(m::Sign)});
  return m::Find(pattern, root) ? patch.Replace(*root.input(0)) : NoMatch();
}

Outcome AbsorbNot(const Node& root, Patch& patch) {
  static const m::Var c, a, b;
  static const m::Pattern twice = m::Not(m::Not(c)), where = m::Where(m::Not(c), a, b);
  if (const m::Match at = m::Find(twice, root)) return patch.Replace(at[c]);
  const m::Match at = m::Find(where, root);
  return at ? patch.Replace(NodeBuilder(patch, root).SetInputs({&at[c], &at[b], &at[a]}).Emit()) : NoMatch();
}

// Where(true, a, b) => a
Outcome DecideWhere(const Node& root, Patch& patch) {
  const auto condition = ops::FillOf(root.input(0));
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
  static const m::Var x, c;
  static const m::Pattern pattern = m::AnyOf({x * c, x / c});
  if (node == nullptr) return std::nullopt;
  for (const m::Match& at : m::Matches(pattern, *node)) {
    const auto fill = node->output(0)->dtype() == DType::kFloat ? ops::FillOf(&at[c]) : std::nullopt;
    if (fill && CannotBroadcast(at[c], at[x], *node->output(0)))
      return Scaling{.x = &at[x], .factor = node->op() == Op::kDiv ? 1 / *fill : *fill};
  }
  return std::nullopt;
}

std::optional<float> JointFactor(const Scaling& a, const Scaling& b) {
  const bool is_moderate = IsModerateScale(a.factor, DType::kFloat) && IsModerateScale(b.factor, DType::kFloat);
  return is_moderate ? std::optional(static_cast<float>(a.factor * b.factor)) : std::nullopt;
}

// The type of x may be unknown, and that of the result is float.
const Value& Scale(Patch& patch, const Value& x, float factor) {
  return Emit(patch, Expr(x) * FloatConstant(patch, DType::kFloat, factor));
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
  return patch.Replace(NodeBuilder(patch, root).SetInputs({&Scale(patch, *left->x, *factor), right->x}).Emit());
}

Outcome DivideForReciprocal(const Node& root, Patch& patch) {
  static const m::Var x, y, reciprocal;
  static const m::Pattern pattern = y * m::Dynamic(m::OneUse(m::Bind(reciprocal, m::Reciprocal(x))));
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  if (!HaveSameShape(at[reciprocal], *root.output(0))) return Decline("one reciprocal serves many products");
  return patch.Replace(Emit(patch, Expr(at[y]) / at[x]));
}

struct Clamp {
  const Value* x;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// Relu, or Clip, Min or Max with constant scalar bounds, on floats.
std::optional<Clamp> ClampOf(const Node* node) {
  if (node == nullptr || node->output(0) == nullptr || node->output(0)->dtype() != DType::kFloat) return std::nullopt;
  const auto bound = [](const Value* operand, double fallback) -> std::optional<double> {
    if (operand == nullptr) return fallback;
    return operand->type().static_shape() == Ints() ? ops::FillOf(operand) : std::nullopt;
  };
  constexpr double kMaxFloat = std::numeric_limits<float>::max();
  Clamp clamp{.x = node->input(0)};
  std::optional<double> low = node->op() == Op::kRelu ? 0 : clamp.low;
  std::optional<double> high = clamp.high;
  if (node->op() == Op::kClip && ClipTakesInputs(node->opset())) {
    low = bound(ops::Clip(*node).min_operand(), -kMaxFloat);
    high = bound(ops::Clip(*node).max_operand(), kMaxFloat);
  } else if ((node->op() == Op::kMax || node->op() == Op::kMin) && node->input_count() == 2) {
    (node->op() == Op::kMax ? low : high) = bound(node->input(1), 0);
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
  using enum Exactness;
  using enum Op;
  return {
      {"remove-neutral-operand",
       "x * 1, x / 1, and logic with a constant that changes nothing, go",
       {kMul, kDiv, kAnd, kOr, kXor},
       kBitExact,
       RemoveNeutralOperand},
      {"remove-zero-term", "x + 0, x - 0 and x to the power 1 go", {kAdd, kSub, kPow}, kSameArithmetic, RemoveZeroTerm},
      {"remove-repeat",
       "A second Relu, Abs, Ceil, Floor, Round or Sign goes",
       {kRelu, kAbs, kCeil, kFloor, kRound, kSign},
       kBitExact,
       RemoveRepeat},
      // ONNX Runtime's Where treats the sign of a zero differently on its two sides.
      {"absorb-not", "Not before another Not or a Where goes", {kNot, kWhere}, kSameArithmetic, AbsorbNot},
      {"decide-where",
       "A Where with a constant condition is the side that it takes",
       {kWhere},
       kSameArithmetic,
       DecideWhere},
      {"merge-scales", "Two multiplications or divisions by scalars become one", {kMul, kDiv}, kRounding, MergeScales},
      {"merge-product-scales",
       "Scalar factors on both sides of a MatMul become one, on its left side",
       {kMatMul},
       kRounding,
       MergeProductScales},
      {"divide-for-reciprocal", "A product with a Reciprocal becomes a Div", {kMul}, kRounding, DivideForReciprocal},
      {"merge-clamps",
       "Two of Clip, Relu, Min and Max with constant bounds become one Clip",
       {kClip, kRelu, kMin, kMax},
       kSameArithmetic,
       MergeClamps},
  };
}

}  // namespace whittle::rules
