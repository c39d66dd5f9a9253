// Activations that were spelt out.

#include <cmath>

#include "core/rules/fusion.h"
#include "core/rules/gates.h"
#include "core/rules/matching.h"
#include "core/rules/ranges.h"
#include "core/rules/reals.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// x * gate(x) => Gelu(x), and the like
template <Op kOp>
Outcome FuseGated(const Node& root, Patch& patch) {
  const auto gated = GatedAt(root);
  if (!gated || gated->op != kOp) return NoMatch();
  if (const auto reason = WhyNotFused(patch, kOp, gated->x->dtype()); !reason.empty()) return Decline(reason);
  if (kOp == Op::kGelu || kOp == Op::kSwish) patch.MarkAsOrtFusion();
  std::vector<Attribute> attributes;
  if (gated->is_approximate) attributes.push_back({.name = "approximate", .value = "tanh"});
  if (gated->alpha != 1) attributes.push_back({.name = "alpha", .value = gated->alpha});
  return patch.Replace(patch.Emit(kOp, {gated->x}, attributes));
}

// Clip(x + 3, 0, 6) / 6 => HardSigmoid(x), for any line that ends up clipped to [0, 1]
Outcome FuseHardSigmoid(const Node& root, Patch& patch) {
  const DType dtype = root.output(0)->dtype();
  if (!IsFloatingPoint(dtype) || root.output(0)->is_constant()) return NoMatch();
  const Affine outer = AffineOf(&root).value_or(Affine{.x = root.output(0)});
  const Node* clip = root.op() == Op::kClip ? &root : SoleProducerIf(outer.x, Op::kClip);
  if (clip == nullptr) return NoMatch();
  const auto [low, high] = ClipBoundsOf(*clip);
  if (low != 0 || !high || outer.scale <= 0 || !IsNear(*high * outer.scale, 1, dtype)) return NoMatch();
  const Affine line = Peel({.x = clip->input(0), .scale = outer.scale});
  if (clip == &root && line.x == root.input(0)) return NoMatch();
  const auto alpha = static_cast<float>(line.scale);
  const auto beta = static_cast<float>(line.shift);
  constexpr float kLargestShift = 16;
  if (!std::isnormal(alpha) || !(std::abs(beta) <= kLargestShift)) return Decline(kExtreme);
  if (beta == 0) return Decline("OpenVINO reads a beta of 0 as 0.5");
  if (const auto reason = WhyNotFused(patch, Op::kHardSigmoid, dtype); !reason.empty()) return Decline(reason);
  return patch.Replace(patch.Emit(Op::kHardSigmoid, {line.x}, {{"alpha", alpha}, {"beta", beta}}));
}

// (x * Clip(x + 3, 0, 6)) / 6 => x * HardSigmoid(x), for an opset with no HardSwish
Outcome FuseHardGate(const Node& root, Patch& patch) {
  const auto gated = AffineOf(&root) ? GatedAt(root) : std::nullopt;
  if (!gated || gated->op != Op::kHardSwish) return FuseHardSigmoid(root, patch);
  if (WhyNotFused(patch, Op::kHardSwish, gated->x->dtype()).empty()) return NoMatch();
  if (const auto reason = WhyNotFused(patch, Op::kHardSigmoid, gated->x->dtype()); !reason.empty())
    return Decline(reason);
  const Value& gate = patch.Emit(Op::kHardSigmoid, {gated->x}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
  return patch.Replace(patch.Emit(Op::kMul, {gated->x, &gate}));
}

// Max(x, x * alpha) => LeakyRelu(x), for alpha between 0 and 1
Outcome FuseLeakyRelu(const Node& root, Patch& patch) {
  if (root.input_count() != 2 || root.output(0)->is_constant()) return NoMatch();
  for (const Value* operand : root.inputs()) {
    const auto leak = AffineOf(SoleProducer(operand));
    if (!leak || leak->x != OtherOperand(root, operand) || leak->shift != 0 || leak->scale <= 0 || leak->scale >= 1)
      continue;
    if (const auto reason = WhyNotFused(patch, Op::kLeakyRelu, operand->dtype()); !reason.empty())
      return Decline(reason);
    return patch.Replace(patch.Emit(Op::kLeakyRelu, {leak->x}, {{"alpha", static_cast<float>(leak->scale)}}));
  }
  return NoMatch();
}

}  // namespace

std::vector<Rule> Activations() {
  using enum Op;
  constexpr Numerics kRounds = Numerics::kRounding;
  return {
      {.name = "fuse-gelu",
       .description = "Gelu in its erf or tanh form becomes one node",
       .roots = {kMul, kDiv},
       .numerics = kRounds,
       .apply = FuseGated<kGelu>},
      {.name = "fuse-swish",
       .description = "x * Sigmoid(alpha * x) becomes Swish",
       .roots = {kMul},
       .numerics = kRounds,
       .apply = FuseGated<kSwish>},
      {.name = "fuse-mish",
       .description = "x * Tanh(Softplus(x)) becomes Mish",
       .roots = {kMul},
       .numerics = kRounds,
       .apply = FuseGated<kMish>},
      {.name = "fuse-hard-swish",
       .description = "x * HardSigmoid(x), with the usual slope, becomes HardSwish",
       .roots = {kMul, kDiv},
       .numerics = kRounds,
       .apply = FuseGated<kHardSwish>},
      {.name = "fuse-hard-sigmoid",
       .description = "A line that is clipped between 0 and 1 becomes HardSigmoid",
       .roots = {kMul, kDiv, kClip},
       .numerics = kRounds,
       .apply = FuseHardGate},
      {.name = "fuse-leaky-relu",
       .description = "The larger of x and a fraction of x becomes LeakyRelu",
       .roots = {kMax},
       .numerics = kRounds,
       .apply = FuseLeakyRelu},
  };
}

}  // namespace whittle::rules
