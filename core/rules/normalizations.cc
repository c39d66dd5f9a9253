// Normalizations that were spelt out.

#include <cmath>

#include "core/rewrite/builders.h"
#include "core/rules/fusion.h"
#include "core/rules/matching.h"
#include "core/rules/reals.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// How many of its input's last axes a ReduceMean averages. Zero if it does anything else.
size_t TrailingAxesOf(const Node* mean) {
  const Shape* shape = mean == nullptr || !ops::KeepsAxes(*mean) ? nullptr : mean->input(0)->shape();
  const auto flags = shape == nullptr ? std::nullopt : ops::ReducedAxes(*mean, shape->size()).value_or(std::nullopt);
  return flags && std::ranges::is_sorted(*flags) ? std::ranges::count(*flags, true) : 0;
}

const Value* BaseOfSquare(const Value* square) {
  const Node* node = SoleProducer(square);
  if (node == nullptr) return nullptr;
  const bool squares = (node->op() == Op::kPow && ScalarOperand(*node, 1) == 2) ||
                       (node->op() == Op::kMul && node->input(0) == node->input(1));
  return squares ? node->input(0) : nullptr;
}

// Sqrt(ReduceMean(base ^ 2) + epsilon)
struct Spread {
  const Value* base;
  size_t axes;
  float epsilon;
};

std::optional<Spread> SpreadUnderRoot(const Value* radicand) {
  const auto sum = AffineOf(SoleProducerIf(radicand, Op::kAdd));
  const Node* mean = sum && sum->shift >= 0 ? SoleProducerIf(sum->x, Op::kReduceMean) : nullptr;
  const Value* base = TrailingAxesOf(mean) == 0 ? nullptr : BaseOfSquare(mean->input(0));
  if (!sum || base == nullptr) return std::nullopt;
  return Spread{.base = base, .axes = TrailingAxesOf(mean), .epsilon = static_cast<float>(sum->shift)};
}

std::optional<Spread> SpreadOf(const Value* value) {
  const Node* root = SoleProducer(value);
  const bool is_root =
      root != nullptr && (root->op() == Op::kSqrt || (root->op() == Op::kPow && ScalarOperand(*root, 1) == 0.5));
  return is_root ? SpreadUnderRoot(root->input(0)) : std::nullopt;
}

std::optional<Spread> SpreadInvertedBy(const Node* node) {
  if (node == nullptr) return std::nullopt;
  if (node->op() == Op::kReciprocal) return SpreadOf(node->input(0));
  if (node->op() == Op::kDiv && ScalarOperand(*node, 0) == 1) return SpreadOf(node->input(1));
  return node->op() == Op::kPow && ScalarOperand(*node, 1) == -0.5 ? SpreadUnderRoot(node->input(0)) : std::nullopt;
}

// x - ReduceMean(x)
const Node* MeanTakenFrom(const Value* centred, size_t axes) {
  const Node* sub = ops::ProducerIf(centred, Op::kSub);
  const Node* mean = sub == nullptr ? nullptr : ops::ProducerIf(sub->input(1), Op::kReduceMean);
  return mean != nullptr && mean->input(0) == sub->input(0) && TrailingAxesOf(mean) == axes ? mean : nullptr;
}

// The last axes of x, perhaps less their mean, over their spread, and then perhaps scaled and shifted.
struct Normalized {
  Shape sizes() const { return {x->shape()->end() - static_cast<ptrdiff_t>(spread.axes), x->shape()->end()}; }

  const Value* x;
  Spread spread;
  bool is_centred = false;
  const Value* result;
  const Value* scale = nullptr;
  const Value* bias = nullptr;
};

// value / spread, or value * (1 / spread)
std::optional<Normalized> QuotientAt(const Node& root) {
  for (const size_t slot : {0, 1}) {
    const Value* value = root.input(slot);
    const auto spread = root.op() == Op::kMul ? SpreadInvertedBy(SoleProducer(root.input(1 - slot)))
                        : slot == 0           ? SpreadOf(root.input(1))
                                              : std::nullopt;
    if (!spread) continue;
    // The variance may have a subtraction of its own, which the `share` pass has not seen yet.
    const Node* mean = MeanTakenFrom(value, spread->axes);
    if (mean != nullptr && mean == MeanTakenFrom(spread->base, spread->axes))
      return Normalized{.x = mean->input(0), .spread = *spread, .is_centred = true, .result = root.output(0)};
    if (value == spread->base) return Normalized{.x = value, .spread = *spread, .result = root.output(0)};
  }
  return std::nullopt;
}

// Runtimes want a scale or bias with just the normalized sizes.
bool Fits(const Value* parameter, const Normalized& normalized) {
  const Shape* shape = parameter == nullptr ? nullptr : parameter->shape();
  const Shape sizes = normalized.sizes();
  if (shape == nullptr || shape->size() < sizes.size() || shape->size() > normalized.x->shape()->size()) return false;
  const auto lead = std::span(*shape).first(shape->size() - sizes.size());
  return ProvablyEqual(std::span(*shape).last(sizes.size()), sizes) && Product(lead).Is(1) &&
         (lead.empty() || parameter->is_constant());
}

// Keras multiplies the scale into the inverse first: x * k + (bias - mean * k), with k = scale / spread
std::optional<Normalized> DistributedAt(const Node& root) {
  for (const size_t slot : {0, 1}) {
    const Node* product = SoleProducerIf(root.input(slot), Op::kMul);
    const Node* offset = SoleProducerIf(root.input(1 - slot), Op::kSub);
    const Node* scaled_mean = offset == nullptr ? nullptr : SoleProducerIf(offset->input(1), Op::kMul);
    if (product == nullptr || scaled_mean == nullptr) continue;
    const Value* k = product->input(OtherOperand(*scaled_mean, product->input(1)) != nullptr ? 1 : 0);
    const Node* factors = ops::ProducerIf(k, Op::kMul);
    if (factors == nullptr || k->use_count() != 2) continue;
    const size_t inverse = SpreadInvertedBy(SoleProducer(factors->input(0))) ? 0 : 1;
    const auto spread = SpreadInvertedBy(SoleProducer(factors->input(inverse)));
    const Node* mean = spread ? MeanTakenFrom(spread->base, spread->axes) : nullptr;
    if (!spread || mean == nullptr || OtherOperand(*scaled_mean, k) != mean->output(0) ||
        OtherOperand(*product, k) != mean->input(0))
      continue;
    const Normalized found{mean->input(0),  *spread, true, root.output(0), factors->input(1 - inverse),
                           offset->input(0)};
    if (Fits(found.scale, found) && Fits(found.bias, found)) return found;
  }
  return std::nullopt;
}

std::optional<Normalized> NormalizedAt(const Node& root) {
  if (root.output(0)->is_constant()) return std::nullopt;
  return root.op() == Op::kAdd ? DistributedAt(root) : QuotientAt(root);
}

// Halves are normalized in float, which the fused operators do by themselves.
void TakeCasts(Normalized& found) {
  const Node* widens = ops::ProducerIf(found.x, Op::kCast);
  const Node* narrows = SoleReader(*found.result);
  if (widens == nullptr || narrows == nullptr || narrows->op() != Op::kCast || found.scale != nullptr ||
      found.x->dtype() != DType::kFloat || widens->input(0)->dtype() != DType::kFloat16 ||
      narrows->output(0)->dtype() != DType::kFloat16 || widens->input(0)->shape() == nullptr)
    return;
  found.x = widens->input(0);
  found.result = narrows->output(0);
}

// The other operand of the Mul or Add that alone reads the result, which then becomes the result.
const Value* TakeParameter(Normalized& found, Op op) {
  const Node* reader = SoleReader(*found.result);
  const Value* parameter = reader == nullptr || reader->op() != op ? nullptr : OtherOperand(*reader, found.result);
  if (!Fits(parameter, found) || reader->output(0)->is_pinned() || !reader->is_needed()) return nullptr;
  found.result = reader->output(0);
  return parameter;
}

std::optional<Ints> FixedSizes(const Shape& shape) {
  constexpr int64_t kMostElements = 1 << 20;
  const auto sizes = Type::OfTensor(DType::kFloat, shape).static_shape();
  const int64_t count = sizes.and_then(CountElements).value_or(0);
  return count > 0 && count <= kMostElements ? sizes : std::nullopt;
}

const Value& Filled(Patch& patch, const Value& like, const Ints& sizes, double value) {
  return RealConstant(patch, like.dtype(), value, sizes);
}

// (x - mean) / spread * scale + bias => LayerNormalization, and x / spread * scale => RMSNormalization
template <Op kOp>
Outcome FuseOverLastAxes(const Node& root, Patch& patch) {
  patch.MarkAsOrtFusion();
  auto found = NormalizedAt(root);
  if (!found || found->is_centred != (kOp == Op::kLayerNormalization)) return NoMatch();
  const auto sizes = FixedSizes(found->sizes());
  if (!sizes) return Decline("a normalized size is dynamic; try --dim");
  if (const auto reason = WhyNotFused(patch, kOp, found->x->dtype()); !reason.empty()) return Decline(reason);
  TakeCasts(*found);
  if (found->scale == nullptr) found->scale = TakeParameter(*found, Op::kMul);
  if (found->bias == nullptr && found->is_centred) found->bias = TakeParameter(*found, Op::kAdd);

  patch.MoveTo(*found->result->producer());
  std::vector inputs = {found->x, found->scale == nullptr ? &Filled(patch, *found->x, *sizes, 1)
                                                          : &EmitReshape(patch, *found->scale, *sizes)};
  if (found->bias != nullptr) inputs.push_back(&EmitReshape(patch, *found->bias, *sizes));
  patch.Substitute(*found->result,
                   patch.Emit(kOp, inputs, {{"axis", -std::ssize(*sizes)}, {"epsilon", found->spread.epsilon}}));
  return patch.Done();
}

// (x - mean) / spread, over dynamic axes that follow the batch and the channels => InstanceNormalization
Outcome FuseInstanceNormalization(const Node& root, Patch& patch) {
  const auto found = NormalizedAt(root);
  if (!found || !found->is_centred || found->scale != nullptr || !HasRank(found->x, found->spread.axes + 2))
    return NoMatch();
  const auto channels = FixedSizes({(*found->x->shape())[1]});
  // With fixed sizes it is a layer normalization too, which is what fusers look for.
  if (!channels || FixedSizes(found->sizes())) return NoMatch();
  // ONNX Runtime 1.24 crashes on an empty one.
  if (!std::ranges::all_of(found->sizes(), [](const Dim& size) { return ProvablyAtLeast(size, 1); }))
    return Decline("a normalized axis may be empty; try --dim with a range");
  if (const auto reason = WhyNotFused(patch, Op::kInstanceNormalization, found->x->dtype()); !reason.empty())
    return Decline(reason);
  return patch.Replace(
      patch.Emit(Op::kInstanceNormalization,
                 {found->x, &Filled(patch, *found->x, *channels, 1), &Filled(patch, *found->x, *channels, 0)},
                 {{"epsilon", found->spread.epsilon}}));
}

// x * (1 / spread) => x / spread, which is also the form that ONNX Runtime fuses when it loads a model
Outcome DivideBySpread(const Node& root, Patch& patch) {
  const auto found = QuotientAt(root);
  const size_t slot = SpreadInvertedBy(SoleProducer(root.input(1))) ? 1 : 0;
  const Node* inverse = root.input(slot)->producer();
  if (!found || inverse->op() == Op::kPow || root.output(0)->is_constant()) return NoMatch();
  return patch.Replace(patch.Emit(Op::kDiv, {root.input(1 - slot), inverse->inputs().back()}));
}

}  // namespace

std::vector<Rule> Normalizations() {
  using enum Op;
  constexpr Numerics kRounds = Numerics::kRounding;
  return {
      {.name = "fuse-instance-normalization",
       .description = "A normalization of each channel over dynamic axes becomes InstanceNormalization",
       .roots = {kDiv, kMul},
       .numerics = kRounds,
       .apply = FuseInstanceNormalization},
      {.name = "fuse-layer-normalization",
       .description = "A normalization of the last axes becomes LayerNormalization, with its scale and bias",
       .roots = {kDiv, kMul, kAdd},
       .numerics = kRounds,
       .apply = FuseOverLastAxes<kLayerNormalization>},
      {.name = "fuse-rms-normalization",
       .description = "A division by the root mean square becomes RMSNormalization, with its scale",
       .roots = {kDiv, kMul},
       .numerics = kRounds,
       .apply = FuseOverLastAxes<kRMSNormalization>},
      {.name = "divide-by-spread",
       .description = "A normalization that stays spelt out divides, in place of multiplying by a reciprocal",
       .roots = {kMul},
       .numerics = kRounds,
       .apply = DivideBySpread},
  };
}

}  // namespace whittle::rules
