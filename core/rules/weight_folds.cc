// Takes constant scales and shifts into the parameters of the layer beside them.

#include "core/ops/op_def.h"
#include "core/ops/views.h"
#include "core/rewrite/attention_scales.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rewrite/ranges.h"
#include "core/rules/layers.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// A BatchNormalization, or arithmetic with one constant operand.
struct Step {
  bool scales() const { return node->op() != Op::kAdd && (node->op() != Op::kSub || node->input(0) != x); }
  bool shifts() const { return node->op() != Op::kMul && node->op() != Op::kDiv; }
  std::vector<const Value*> parameters() const {
    std::vector<const Value*> operands = node->inputs();
    std::erase(operands, x);
    return operands;
  }

  const Node* node;
  const Value* x;
};

std::optional<Step> StepOf(const Node* node) {
  static const m::Var operand;
  static const m::Pattern x = m::Dynamic(operand),
                          c = m::Passing(m::Any(), [](const Value& value) { return IsParameter(&value); });
  static const m::Pattern pattern =
      m::AnyOf({x * c, x + c, x / c, m::EitherOrder(x - c), m::BatchNormalization(x, c, c, c, c)});
  const m::Match at = node == nullptr ? m::Match() : m::Find(pattern, *node);
  if (!at || std::ranges::count(node->inputs(), &at[operand]) > 1) return std::nullopt;
  // Of two operands that are both parameters, only the first may be x.
  const bool is_swapped = node->input(0) != &at[operand];
  return is_swapped && IsParameter(&at[operand]) ? std::nullopt : std::optional(Step{.node = node, .x = &at[operand]});
}

bool WorksByChannel(const Step& step, int64_t channels, size_t axes_after) {
  const size_t rank = step.x->shape() != nullptr ? step.x->shape()->size() : 0;
  const std::vector<const Value*> parameters = step.parameters();
  if (step.node->op() != Op::kBatchNormalization) return IsPerChannel(*parameters.front(), channels, axes_after, rank);
  return rank == axes_after + 2 && std::ranges::all_of(parameters, [&](const Value* parameter) {
           return parameter->type().static_shape() == Ints{channels} && parameter->dtype() == step.x->dtype();
         });
}

ChannelMap MapOf(Patch& patch, const ops::BatchNormalization& norm, int64_t channels) {
  const Value& gamma = AsChannelVector(patch, norm.scale(), channels);
  const Value& beta = AsChannelVector(patch, norm.bias(), channels);
  const Value& mean = AsChannelVector(patch, norm.mean(), channels);
  const Value& variance = AsChannelVector(patch, norm.variance(), channels);
  const Expr factor = gamma / Sqrt(Expr(variance) + norm.epsilon());
  const Expr centre = mean * factor;
  const Value& scale = Emit(patch, factor);
  if (LosesTerm(patch, Emit(patch, centre), beta, gamma.dtype())) patch.Refuse(kExtreme);
  return {.scale = &scale, .shift = &Emit(patch, beta - centre)};
}

ChannelMap MapOf(Patch& patch, const Step& step, int64_t channels) {
  if (step.node->op() == Op::kBatchNormalization) return MapOf(patch, ops::BatchNormalization(*step.node), channels);
  const Value& c = AsChannelVector(patch, *step.parameters().front(), channels);
  switch (step.node->op()) {
    case Op::kAdd:
      return {.shift = &c};
    case Op::kMul:
      return {.scale = &c};
    case Op::kDiv:
      return {.scale = &Emit(patch, 1 / Expr(c))};
    default:
      if (!step.scales()) return {.shift = &Emit(patch, -Expr(c))};
      return {.scale = &AsChannelVector(patch, FloatConstant(patch, c.dtype(), -1), channels), .shift = &c};
  }
}

bool IsModerate(Patch& patch, const ChannelMap& map, DType dtype) {
  return (map.scale == nullptr || IsModerateScale(MagnitudeOf(patch, *map.scale), dtype)) &&
         (map.shift == nullptr || IsModerateShift(MagnitudeOf(patch, *map.shift), dtype));
}

MaybeRefusal WhyNotMerged(const Patch& patch, const Step& step, const Layer& layer) {
  if (ops::BatchNormalization(*step.node).is_training()) return "its statistics come from the batch";
  const bool has_batch_norm =
      step.node->op() == Op::kBatchNormalization || layer.node().op() == Op::kBatchNormalization;
  if (has_batch_norm && patch.options().keeps_training) return kKeptForTraining;
  const bool is_constant =
      layer.has_constant_parameters() && std::ranges::all_of(step.parameters(), &Value::is_constant);
  return is_constant ? MaybeRefusal() : kOverridable;
}

// Whether a value is, but for its layout, a factor of a product of two values.
bool FeedsAttention(const Value& value) {
  // A Flatten leaves no heads.
  const auto is_layout = [](Op op) { return ops::HasTrait(op, ops::Trait::kChangesLayout) && op != Op::kFlatten; };
  constexpr int kMaxSteps = 6;
  const Node* consumer = SoleConsumer(value);
  for (int steps = 0; consumer != nullptr && steps < kMaxSteps && is_layout(consumer->op()); ++steps)
    consumer = SoleConsumer(*consumer->output(0));
  return consumer != nullptr && consumer->op() == Op::kMatMul && !IsParameter(consumer->input(1));
}

// Whether a value is a gated activation or a normalization that still lacks its last factors.
bool EndsDecomposedOperator(const Value& value) {
  constexpr int kMaxSteps = 3;
  const Node* node = value.producer();
  for (int steps = 0; node != nullptr && steps < kMaxSteps; ++steps) {
    const auto step = StepOf(node);
    const bool is_real_cast = node->op() == Op::kCast && IsFloatingPoint(node->input(0)->dtype());
    if (!step && !is_real_cast) break;
    node = (step ? step->x : node->input(0))->producer();
  }
  return node != nullptr && (node->op() == Op::kMul || node->op() == Op::kDiv) && !StepOf(node);
}

// Layer(x, w, b) * scale + shift => Layer(x, w * scale, b * scale + shift)
Outcome FoldIntoEarlierLayer(const Node& root, Patch& patch) {
  const auto step = StepOf(&root);
  const auto layer = step && step->x->producer() != nullptr ? Layer::EndingIn(*step->x->producer()) : std::nullopt;
  if (!step || !layer || (step->shifts() && !layer->takes_output_shift())) return NoMatch();
  if (!WorksByChannel(*step, layer->output_channels(), layer->axes_after_channels())) return NoMatch();
  if (SoleProducer(step->x) == nullptr) return Decline("the layer's result has other consumers");
  if (const MaybeRefusal refusal = WhyNotMerged(patch, *step, *layer)) return Decline(*refusal);
  if (layer->is_product() && step->scales() && FeedsAttention(*root.output(0))) return Decline(kFusersLookForScale);
  const ChannelMap map = MapOf(patch, *step, layer->output_channels());
  if (!IsModerate(patch, map, step->x->dtype())) return Decline(kExtreme);
  if (layer->node().op() == Op::kConv && root.op() != Op::kSub && root.op() != Op::kDiv) patch.MarkAsOrtFusion();
  return patch.Replace(layer->Then(patch, map));
}

// Layer(x * scale + shift, w, b) => Layer(x, w * scale, b + sum(w * shift))
Outcome FoldIntoLaterLayer(const Node& root, Patch& patch) {
  const auto layer = Layer::EndingIn(root);
  const auto step = layer ? StepOf(SoleProducer(layer->node().input(0))) : std::nullopt;
  if (!layer || !step || ops::Gemm(layer->node()).transposes_a() ||
      !WorksByChannel(*step, layer->input_channels(), layer->axes_after_channels()))
    return NoMatch();
  // A scalar may have broadcast nothing, but a vector may have made the channels.
  if (!HaveSameShape(*step->x, *step->node->output(0))) return NoMatch();
  if (step->shifts() && !layer->takes_input_shift())
    return layer->is_product() ? NoMatch() : Decline("the shift would not reach the padding");
  if (const MaybeRefusal refusal = WhyNotMerged(patch, *step, *layer)) return Decline(*refusal);
  if (EndsDecomposedOperator(*step->x)) return Decline("it may end a normalization or activation that fusers look for");
  if (ops::ProducerIf(step->x, Op::kDequantizeLinear) != nullptr) return Decline("it follows a QDQ pair");
  const ChannelMap map = MapOf(patch, *step, layer->input_channels());
  if (!IsModerate(patch, map, step->x->dtype())) return Decline(kExtreme);
  return patch.Replace(layer->After(patch, map, *step->x));
}

// (x * a) * b => x * (a * b), and the same for sums, with constants of one shape
Outcome MergeConstantOperands(const Node& root, Patch& patch) {
  const auto outer = StepOf(&root);
  const auto inner = outer ? StepOf(SoleProducerIf(outer->x, root.op())) : std::nullopt;
  if (!outer || !inner || root.output(0)->dtype() != DType::kFloat) return NoMatch();
  const Value& a = *inner->parameters().front();
  const Value& b = *outer->parameters().front();
  if (!a.is_constant() || !b.is_constant() || !HaveSameShape(a, b)) return NoMatch();
  if (EndsDecomposedOperator(*inner->x))
    return Decline("it may end a normalization or activation that fusers look for");
  const Value& joint = patch.Emit(root.op(), {&a, &b});
  const auto is_moderate = [&](const Value& scale) { return IsModerate(patch, {.scale = &scale}, DType::kFloat); };
  const bool is_safe = root.op() == Op::kAdd
                           ? CanMergeShifts(patch, a, b, DType::kFloat)
                           : is_moderate(a) && is_moderate(b) && StaysInRange(patch, a, joint, DType::kFloat);
  if (!is_safe) return Decline(kExtreme);
  const Value& merged = patch.Precompute(joint, &a);
  return patch.Replace(NodeBuilder(patch, root).SetInputs({inner->x, &merged}).Emit());
}

}  // namespace

std::vector<Rule> WeightFolds() {
  using enum Exactness;
  using enum Op;
  return {
      {"fold-batch-normalization",
       "A BatchNormalization goes into the convolution, product or normalization before it",
       {kBatchNormalization},
       kRounding,
       FoldIntoEarlierLayer},
      {"fold-into-earlier-layer",
       "A constant scale or shift of each channel goes into the layer before it",
       {kAdd, kSub, kMul, kDiv},
       kRounding,
       FoldIntoEarlierLayer},
      {"fold-into-later-layer",
       "The same, or a BatchNormalization, goes into the convolution or product after it",
       {kConv, kConvTranspose, kGemm, kMatMul, kAdd},
       kRounding,
       FoldIntoLaterLayer},
      {"merge-constant-operands",
       "Two sums, or two products, with constants of one shape become one",
       {kAdd, kMul},
       kRounding,
       MergeConstantOperands},
  };
}

}  // namespace whittle::rules
