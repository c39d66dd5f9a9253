#include "core/rules/activation_forms.h"

#include <cmath>
#include <numbers>

#include "core/ops/attributes.h"
#include "core/ops/views.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/normal_forms.h"

namespace whittle::rules {
namespace {

bool AreNear(const Cubic& a, const Cubic& b, DType dtype) {
  return std::ranges::equal(a, b, [&](double x, double y) { return IsNear(x, y, dtype); });
}

// Erf and Tanh are odd, so a minus sign may be inside them or outside.
std::optional<Activation> AsGelu(const Value& x, const Affine& gate, const Node& curve, Cubic argument) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  const bool is_approximate = curve.op() == Op::kTanh;
  const Cubic wanted = is_approximate ? Cubic{0, slope, 0, slope * 0.044715} : Cubic{0, 1 / std::numbers::sqrt2};
  for (double& coefficient : argument) coefficient *= std::copysign(1, gate.scale);
  if (!IsNear(std::abs(gate.scale), 0.5, x.dtype()) || !IsNear(gate.shift, 0.5, x.dtype()) ||
      !AreNear(argument, wanted, x.dtype()))
    return std::nullopt;
  return Activation{.op = Op::kGelu, .x = &x, .is_approximate = is_approximate};
}

bool IsHardSwishGate(const Affine& gate, const Node& curve, const Cubic& argument, DType dtype) {
  const ops::Attributes attributes(curve, Op::kHardSigmoid);
  double alpha = attributes.Float("alpha");
  double beta = attributes.Float("beta");
  double height = 1;
  if (curve.op() == Op::kClip) {
    height = ops::Clip(curve).max().value_or(0);
    if (ops::Clip(curve).min() != 0 || height <= 0) return false;
    alpha = 1 / height;
    beta = 0;
  }
  const Cubic line = {argument[0] * alpha + beta, argument[1] * alpha, argument[2], argument[3]};
  return gate.shift == 0 && IsNear(gate.scale * height, 1, dtype) && AreNear(line, {0.5, 1.0 / 6}, dtype);
}

// x * gate, where the gate holds every scalar factor of the product.
std::optional<Activation> Recognize(const Value& x, const Affine& gate) {
  const Node* curve = SoleProducer(gate.x);
  if (curve == nullptr || curve->input(0) == nullptr) return std::nullopt;
  const bool is_plain = gate.shift == 0 && IsNear(gate.scale, 1, x.dtype());
  static const m::Var operand;
  static const m::Pattern mish_gate = m::Tanh(m::OneUse(m::Softplus(operand)));
  if (const m::Match at = m::Find(mish_gate, *curve))
    return is_plain && &at[operand] == &x ? std::optional(Activation{.op = Op::kMish, .x = &x}) : std::nullopt;
  constexpr std::array kCurves = {Op::kErf, Op::kTanh, Op::kSigmoid, Op::kHardSigmoid, Op::kClip};
  const auto argument = std::ranges::contains(kCurves, curve->op()) ? PolynomialIn(x, *curve->input(0)) : std::nullopt;
  if (!argument) return std::nullopt;
  if (curve->op() == Op::kErf || curve->op() == Op::kTanh) return AsGelu(x, gate, *curve, *argument);
  if (curve->op() == Op::kSigmoid) {
    const auto alpha = static_cast<float>((*argument)[1]);
    if (!is_plain || !std::isnormal(alpha) || *argument != Cubic{0, (*argument)[1]}) return std::nullopt;
    return Activation{.op = Op::kSwish, .x = &x, .alpha = alpha};
  }
  if (!IsHardSwishGate(gate, *curve, *argument, x.dtype())) return std::nullopt;
  return Activation{.op = Op::kHardSwish, .x = &x};
}

}  // namespace

std::optional<Activation> ActivationAt(const Node& root) {
  if (!IsFloatingPoint(root.output(0)->dtype()) || root.output(0)->is_constant()) return std::nullopt;
  const auto last_factor = AffineOf(&root);
  const Node* product = last_factor ? SoleProducer(last_factor->x) : &root;
  if (product == nullptr) return std::nullopt;
  static const m::Var scaled_x, gate;
  static const m::Pattern pattern = scaled_x * gate;
  for (const m::Match& at : m::Matches(pattern, *product)) {
    const Affine x = PeelScales({.x = &at[scaled_x], .scale = last_factor ? last_factor->scale : 1});
    if (const auto activation = Recognize(*x.x, Peel({.x = &at[gate], .scale = x.scale}))) return activation;
  }
  return std::nullopt;
}

}  // namespace whittle::rules
