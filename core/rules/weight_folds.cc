// Takes constant scales and shifts into the parameters of the layer beside them.

#include "core/rewrite/builders.h"
#include "core/rules/attention_scales.h"
#include "core/rules/layers.h"
#include "core/rules/matching.h"
#include "core/rules/ranges.h"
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
  constexpr std::array kSteps = {Op::kAdd, Op::kSub, Op::kMul, Op::kDiv, Op::kBatchNormalization};
  if (node == nullptr || !std::ranges::contains(kSteps, node->op())) return std::nullopt;
  const bool may_swap = node->input_count() == 2 && node->op() != Op::kDiv;
  const Step step{.node = node, .x = node->input(may_swap && !IsParameter(node->input(1)) ? 1 : 0)};
  const std::vector<const Value*> parameters = step.parameters();
  const bool fits = !step.x->is_constant() && parameters.size() + 1 == node->input_count() &&
                    std::ranges::all_of(parameters, IsParameter);
  return fits ? std::optional(step) : std::nullopt;
}

bool WorksByChannel(const Step& step, int64_t channels, size_t axes_after) {
  const size_t rank = step.x->shape() != nullptr ? step.x->shape()->size() : 0;
  const std::vector<const Value*> parameters = step.parameters();
  if (step.node->op() != Op::kBatchNormalization) return IsPerChannel(*parameters.front(), channels, axes_after, rank);
  return rank == axes_after + 2 && std::ranges::all_of(parameters, [&](const Value* parameter) {
           return parameter->type().static_shape() == Ints{channels} && parameter->dtype() == step.x->dtype();
         });
}

ChannelMap MapOf(Patch& patch, const Step& step, int64_t channels) {
  std::vector<const Value*> vectors;
  for (const Value* parameter : step.parameters()) vectors.push_back(&AsChannelVector(patch, *parameter, channels));
  const Value* first = vectors.front();
  const auto number = [&](double value) { return &RealConstant(patch, first->dtype(), value); };
  switch (step.node->op()) {
    case Op::kAdd:
      return {.shift = first};
    case Op::kMul:
      return {.scale = first};
    case Op::kDiv:
      return {.scale = &patch.Emit(Op::kDiv, {number(1), first})};
    case Op::kSub:
      if (!step.scales()) return {.shift = &patch.Emit(Op::kNeg, {first})};
      return {.scale = &AsChannelVector(patch, *number(-1), channels), .shift = first};
    default: {
      const Value& variance = patch.Emit(Op::kAdd, {vectors[3], number(step.node->attribute_or("epsilon", 1e-5F))});
      const Value& scale = patch.Emit(Op::kDiv, {first, &patch.Emit(Op::kSqrt, {&variance})});
      const Value& centre = patch.Emit(Op::kMul, {vectors[2], &scale});
      if (LosesTerm(patch, centre, *vectors[1], first->dtype())) patch.Refuse(kExtreme);
      return {.scale = &scale, .shift = &patch.Emit(Op::kSub, {vectors[1], &centre})};
    }
  }
}

bool IsModerate(Patch& patch, const ChannelMap& map, DType dtype) {
  return (map.scale == nullptr || IsModerateScale(MagnitudeOf(patch, *map.scale), dtype)) &&
         (map.shift == nullptr || IsModerateShift(MagnitudeOf(patch, *map.shift), dtype));
}

std::string_view WhyNotMerged(const Patch& patch, const Step& step, const Layer& layer) {
  if (step.node->attribute_or<int64_t>("training_mode", 0) != 0) return "its statistics come from the batch";
  const bool has_batch_norm =
      step.node->op() == Op::kBatchNormalization || layer.node().op() == Op::kBatchNormalization;
  if (has_batch_norm && patch.options().keeps_training) return kKeptForTraining;
  const bool is_constant =
      layer.has_constant_parameters() && std::ranges::all_of(step.parameters(), &Value::is_constant);
  return is_constant ? "" : kOverridable;
}

// Whether a value is, but for its layout, a factor of a product of two values.
bool FeedsAttention(const Value& value) {
  constexpr std::array kLayouts = {Op::kReshape, Op::kTranspose, Op::kSqueeze, Op::kUnsqueeze};
  constexpr int kFarthest = 6;
  const Node* reader = SoleReader(value);
  for (int steps = 0; reader != nullptr && steps < kFarthest && std::ranges::contains(kLayouts, reader->op()); ++steps)
    reader = SoleReader(*reader->output(0));
  return reader != nullptr && reader->op() == Op::kMatMul && !IsParameter(reader->input(1));
}

// Whether a value is a gated activation or a normalization that still lacks its last factors.
bool EndsSpeltOutOperator(const Value& value) {
  constexpr int kFarthest = 3;
  const Node* node = value.producer();
  for (int steps = 0; node != nullptr && steps < kFarthest; ++steps) {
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
  if (SoleProducer(step->x) == nullptr) return Decline("the layer's result has other readers");
  if (const auto reason = WhyNotMerged(patch, *step, *layer); !reason.empty()) return Decline(reason);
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
  if (!layer || !step || layer->node().attribute_or<int64_t>("transA", 0) != 0 ||
      !WorksByChannel(*step, layer->input_channels(), layer->axes_after_channels()))
    return NoMatch();
  // A scalar may have broadcast nothing, but a vector may have made the channels.
  if (!HaveSameShape(*step->x, *step->node->output(0))) return NoMatch();
  if (step->shifts() && !layer->takes_input_shift())
    return layer->is_product() ? NoMatch() : Decline("the shift would not reach the padding");
  if (const auto reason = WhyNotMerged(patch, *step, *layer); !reason.empty()) return Decline(reason);
  if (EndsSpeltOutOperator(*step->x)) return Decline("it may end a normalization or activation that fusers look for");
  if (ops::ProducerIf(step->x, Op::kDequantizeLinear) != nullptr) return Decline("it follows a quantizing pair");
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
  if (EndsSpeltOutOperator(*inner->x)) return Decline("it may end a normalization or activation that fusers look for");
  const Value& joint = patch.Emit(root.op(), {&a, &b});
  const auto is_moderate = [&](const Value& scale) { return IsModerate(patch, {.scale = &scale}, DType::kFloat); };
  const bool is_safe = root.op() == Op::kAdd
                           ? CanMergeShifts(patch, a, b, DType::kFloat)
                           : is_moderate(a) && is_moderate(b) && StaysInRange(patch, a, joint, DType::kFloat);
  if (!is_safe) return Decline(kExtreme);
  const Value& merged = patch.Precompute(joint, &a);
  return patch.Replace(Draft(patch, root).SetInputs({inner->x, &merged}).Emit());
}

}  // namespace

std::vector<Rule> WeightFolds() {
  using enum Op;
  constexpr Numerics kRounds = Numerics::kRounding;
  return {
      {.name = "fold-batch-normalization",
       .description = "A BatchNormalization goes into the convolution, product or normalization before it",
       .roots = {kBatchNormalization},
       .numerics = kRounds,
       .apply = FoldIntoEarlierLayer},
      {.name = "fold-into-earlier-layer",
       .description = "A constant scale or shift of each channel goes into the layer before it",
       .roots = {kAdd, kSub, kMul, kDiv},
       .numerics = kRounds,
       .apply = FoldIntoEarlierLayer},
      {.name = "fold-into-later-layer",
       .description = "The same, or a BatchNormalization, goes into the convolution or product after it",
       .roots = {kConv, kConvTranspose, kGemm, kMatMul, kAdd},
       .numerics = kRounds,
       .apply = FoldIntoLaterLayer},
      {.name = "merge-constant-operands",
       .description = "Two sums, or two products, with constants of one shape become one",
       .roots = {kAdd, kMul},
       .numerics = kRounds,
       .apply = MergeConstantOperands},
  };
}

}  // namespace whittle::rules
