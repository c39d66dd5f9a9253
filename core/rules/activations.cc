// Activations that an exporter has decomposed.

#include <cmath>

#include "core/ops/views.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rewrite/ranges.h"
#include "core/rules/activation_forms.h"
#include "core/rules/fusion.h"
#include "core/rules/normal_forms.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// x * gate(x) => Gelu(x), and the like
template <Op kOp>
Outcome FuseActivation(const Node& root, Patch& patch) {
  const auto activation = ActivationAt(root);
  if (!activation || activation->op != kOp) return NoMatch();
  if (const MaybeRefusal refusal = WhyNotFused(patch, kOp, activation->x->dtype())) return Decline(*refusal);
  if (kOp == Op::kGelu || kOp == Op::kSwish) patch.MarkAsOrtFusion();
  std::vector<Attribute> attributes;
  if (activation->is_approximate) attributes.push_back({.name = "approximate", .value = "tanh"});
  if (activation->alpha != 1) attributes.push_back({.name = "alpha", .value = activation->alpha});
  return patch.Replace(patch.Emit(kOp, {activation->x}, attributes));
}

// Clip(x + 3, 0, 6) / 6 => HardSigmoid(x), for any line that ends up clipped to [0, 1]
Outcome FuseHardSigmoid(const Node& root, Patch& patch) {
  const DType dtype = root.output(0)->dtype();
  if (!IsFloatingPoint(dtype) || root.output(0)->is_constant()) return NoMatch();
  const Affine outer = AffineOf(&root).value_or(Affine{.x = root.output(0)});
  const Node* clip = root.op() == Op::kClip ? &root : SoleProducerIf(outer.x, Op::kClip);
  if (clip == nullptr) return NoMatch();
  const std::optional<double> high = ops::Clip(*clip).max();
  if (ops::Clip(*clip).min() != 0 || !high || outer.scale <= 0 || !IsNear(*high * outer.scale, 1, dtype))
    return NoMatch();
  const Affine line = Peel({.x = clip->input(0), .scale = outer.scale});
  if (clip == &root && line.x == root.input(0)) return NoMatch();
  const auto alpha = static_cast<float>(line.scale);
  const auto beta = static_cast<float>(line.shift);
  constexpr float kMaxShift = 16;
  if (!std::isnormal(alpha) || !(std::abs(beta) <= kMaxShift)) return Decline(kExtreme);
  if (beta == 0) return Decline("OpenVINO reads a beta of 0 as 0.5");
  if (const MaybeRefusal refusal = WhyNotFused(patch, Op::kHardSigmoid, dtype)) return Decline(*refusal);
  return patch.Replace(patch.Emit(Op::kHardSigmoid, {line.x}, {{"alpha", alpha}, {"beta", beta}}));
}

// (x * Clip(x + 3, 0, 6)) / 6 => x * HardSigmoid(x), for an opset with no HardSwish
Outcome FuseHardSigmoidFactor(const Node& root, Patch& patch) {
  const auto activation = AffineOf(&root) ? ActivationAt(root) : std::nullopt;
  if (!activation || activation->op != Op::kHardSwish) return FuseHardSigmoid(root, patch);
  if (!WhyNotFused(patch, Op::kHardSwish, activation->x->dtype())) return NoMatch();
  if (const MaybeRefusal refusal = WhyNotFused(patch, Op::kHardSigmoid, activation->x->dtype()))
    return Decline(*refusal);
  const Value& gate = patch.Emit(Op::kHardSigmoid, {activation->x}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
  return patch.Replace(patch.Emit(Op::kMul, {activation->x, &gate}));
}

// Max(x, x * alpha) => LeakyRelu(x), for alpha between 0 and 1
Outcome FuseLeakyRelu(const Node& root, Patch& patch) {
  static const m::Var x, scaled;
  static const m::Pattern pattern = m::Dynamic(m::EitherOrder(m::Max(m::OneUse(scaled), x)));
  if (root.input_count() != 2) return NoMatch();
  for (const m::Match& at : m::Matches(pattern, root)) {
    const auto leak = AffineOf(&at.node(scaled));
    if (!leak || leak->x != &at[x] || leak->shift != 0 || leak->scale <= 0 || leak->scale >= 1) continue;
    if (const MaybeRefusal refusal = WhyNotFused(patch, Op::kLeakyRelu, at[scaled].dtype())) return Decline(*refusal);
    return patch.Replace(patch.Emit(Op::kLeakyRelu, {&at[x]}, {{"alpha", static_cast<float>(leak->scale)}}));
  }
  return NoMatch();
}

}  // namespace

std::vector<Rule> Activations() {
  using enum Exactness;
  using enum Op;
  return {
      {"fuse-gelu", "Gelu in its erf or tanh form becomes one node", {kMul, kDiv}, kRounding, FuseActivation<kGelu>},
      {"fuse-swish", "x * Sigmoid(alpha * x) becomes Swish (SiLU)", {kMul}, kRounding, FuseActivation<kSwish>},
      {"fuse-mish", "x * Tanh(Softplus(x)) becomes Mish", {kMul}, kRounding, FuseActivation<kMish>},
      {"fuse-hard-swish",
       "x * HardSigmoid(x), with the usual slope, becomes HardSwish",
       {kMul, kDiv},
       kRounding,
       FuseActivation<kHardSwish>},
      {"fuse-hard-sigmoid",
       "A line that is clipped between 0 and 1 becomes HardSigmoid",
       {kMul, kDiv, kClip},
       kRounding,
       FuseHardSigmoidFactor},
      {"fuse-leaky-relu", "The larger of x and a fraction of x becomes LeakyRelu", {kMax}, kRounding, FuseLeakyRelu},
  };
}

}  // namespace whittle::rules
