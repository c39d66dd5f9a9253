// Normalizations that an exporter has decomposed.

#include <cmath>

#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/fusion.h"
#include "core/rules/normal_forms.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// The names in the patterns of this file.
constexpr m::Var x, base, mean, variance, epsilon, std_dev, numerator, scale, bias, k;

// How many of its input's last axes a ReduceMean averages. Zero if it does anything else.
size_t TrailingAxesOf(const Node& reduce_mean) {
  const ops::Reduce reduce(reduce_mean);
  const Shape* shape = reduce.keeps_dims() ? reduce.x().shape() : nullptr;
  const auto flags = shape == nullptr ? std::nullopt : reduce.MarkAxes(shape->size()).value_or(std::nullopt);
  return flags && std::ranges::is_sorted(*flags) ? std::ranges::count(*flags, true) : 0;
}

// Each use may be a Sub of its own, which CSE has not merged yet.
m::Pattern Centred() { return x - m::Bind(mean, m::ReduceMean(x)); }

// The mean square of the deviations, plus epsilon.
m::Pattern Radicand(const m::Pattern& deviations) {
  const m::Pattern square =
      m::OneUse(m::AnyOf({m::Pow(m::Bind(base, deviations), m::Scalar(2)), m::Bind(base, deviations) * base}));
  return m::OneUse(m::OneUse(m::Bind(variance, m::ReduceMean(square))) + m::Scalar(epsilon));
}

m::Pattern StdDev(const m::Pattern& deviations) {
  const m::Pattern radicand = Radicand(deviations);
  return m::OneUse(m::Bind(std_dev, m::AnyOf({m::Sqrt(radicand), m::Pow(radicand, m::Scalar(0.5))})));
}

m::Pattern InverseStdDev(const m::Pattern& deviations) {
  return m::OneUse(m::AnyOf({m::Reciprocal(StdDev(deviations)), m::Scalar(1) / StdDev(deviations),
                             m::Pow(Radicand(deviations), m::Scalar(-0.5))}));
}

m::Pattern OverStdDev(const m::Pattern& deviations) {
  const m::Pattern above = m::Bind(numerator, deviations);
  return m::AnyOf({above / StdDev(deviations), above * InverseStdDev(deviations)});
}

// The last axes of x, perhaps less their mean, over their standard deviation, and then perhaps scaled and shifted.
struct Normalized {
  Shape sizes() const { return {x->shape()->end() - static_cast<ptrdiff_t>(axes), x->shape()->end()}; }

  const Value* x;
  size_t axes;
  float epsilon;
  bool is_centred;
  const Value* result;
  const Value* scale = nullptr;
  const Value* bias = nullptr;
};

// Nothing unless the means are over the same last axes.
std::optional<Normalized> NormalizedIn(const m::Match& at, const Node& root) {
  const size_t axes = TrailingAxesOf(at.node(variance));
  if (axes == 0 || !IsFloatingPoint(at[variance].dtype()) || at.number(epsilon) < 0) return std::nullopt;
  if (at.has(mean) && TrailingAxesOf(at.node(mean)) != axes) return std::nullopt;
  return Normalized{.x = &at[x],
                    .axes = axes,
                    .epsilon = static_cast<float>(at.number(epsilon)),
                    .is_centred = at.has(mean),
                    .result = root.output(0)};
}

// (x - mean) / std_dev, or x / std_dev
m::Match MatchQuotient(const Node& root) {
  static const m::Pattern pattern = m::Dynamic(m::AnyOf({OverStdDev(Centred()), OverStdDev(x)}));
  for (const m::Match& at : m::Matches(pattern, root)) {
    if (NormalizedIn(at, root)) return at;
  }
  return {};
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

// Keras multiplies the scale into the inverse first.
std::optional<Normalized> DistributedAt(const Node& root) {
  static const m::Pattern factor = m::Uses(2, m::Bind(k, InverseStdDev(Centred()) * scale));
  static const m::Pattern keras = m::Dynamic(m::OneUse(x * factor) + m::OneUse(bias - m::OneUse(mean * k)));
  for (const m::Match& at : m::Matches(keras, root)) {
    auto found = NormalizedIn(at, root);
    if (!found || !Fits(&at[scale], *found) || !Fits(&at[bias], *found)) continue;
    found->scale = &at[scale];
    found->bias = &at[bias];
    return found;
  }
  return std::nullopt;
}

std::optional<Normalized> NormalizedAt(const Node& root) {
  if (root.op() == Op::kAdd) return DistributedAt(root);
  const m::Match at = MatchQuotient(root);
  return at ? NormalizedIn(at, root) : std::nullopt;
}

// Float16 values are normalized in float, which the fused operators do by themselves.
void TakeCasts(Normalized& found) {
  static const m::Var narrow;
  static const m::Pattern widened = m::Cast(narrow);
  const m::Match at = m::Find(widened, found.x);
  const Node* narrows = SoleConsumer(*found.result);
  if (!at || narrows == nullptr || narrows->op() != Op::kCast || found.scale != nullptr ||
      found.x->dtype() != DType::kFloat || at[narrow].dtype() != DType::kFloat16 ||
      narrows->output(0)->dtype() != DType::kFloat16 || at[narrow].shape() == nullptr)
    return;
  found.x = &at[narrow];
  found.result = narrows->output(0);
}

// The other operand of the Mul or Add that alone reads the result, which then becomes the result.
const Value* TakeParameter(Normalized& found, Op op) {
  const Node* consumer = SoleConsumer(*found.result);
  const Value* parameter =
      consumer == nullptr || consumer->op() != op ? nullptr : OtherOperand(*consumer, found.result);
  if (!Fits(parameter, found) || consumer->output(0)->is_pinned() || !consumer->is_needed()) return nullptr;
  found.result = consumer->output(0);
  return parameter;
}

std::optional<Ints> FixedSizes(const Shape& shape) {
  constexpr int64_t kMaxElements = 1 << 20;
  const auto sizes = Type::OfTensor(DType::kFloat, shape).static_shape();
  const int64_t count = sizes.and_then(CountElements).value_or(0);
  return count > 0 && count <= kMaxElements ? sizes : std::nullopt;
}

const Value& Filled(Patch& patch, const Value& like, const Ints& sizes, double value) {
  return FloatConstant(patch, like.dtype(), value, sizes);
}

// (x - mean) / std_dev * scale + bias => LayerNormalization, and x / std_dev * scale => RMSNormalization
template <Op kOp>
Outcome FuseOverLastAxes(const Node& root, Patch& patch) {
  patch.MarkAsOrtFusion();
  auto found = NormalizedAt(root);
  if (!found || found->is_centred != (kOp == Op::kLayerNormalization)) return NoMatch();
  const auto sizes = FixedSizes(found->sizes());
  if (!sizes) return Decline("a normalized size is dynamic", Remedy::kDim);
  if (const MaybeRefusal refusal = WhyNotFused(patch, kOp, found->x->dtype())) return Decline(*refusal);
  TakeCasts(*found);
  if (found->scale == nullptr) found->scale = TakeParameter(*found, Op::kMul);
  if (found->bias == nullptr && found->is_centred) found->bias = TakeParameter(*found, Op::kAdd);

  patch.MoveTo(*found->result->producer());
  std::vector inputs = {found->x, found->scale == nullptr ? &Filled(patch, *found->x, *sizes, 1)
                                                          : &EmitReshape(patch, *found->scale, *sizes)};
  if (found->bias != nullptr) inputs.push_back(&EmitReshape(patch, *found->bias, *sizes));
  patch.Substitute(*found->result,
                   patch.Emit(kOp, inputs, {{"axis", -std::ssize(*sizes)}, {"epsilon", found->epsilon}}));
  return patch.Done();
}

// (x - mean) / std_dev, over dynamic axes that follow the batch and the channels => InstanceNormalization
Outcome FuseInstanceNormalization(const Node& root, Patch& patch) {
  const auto found = NormalizedAt(root);
  if (!found || !found->is_centred || found->scale != nullptr || !HasRank(found->x, found->axes + 2)) return NoMatch();
  const auto channels = FixedSizes({(*found->x->shape())[1]});
  // With fixed sizes it is a layer normalization too, which is what fusers look for.
  if (!channels || FixedSizes(found->sizes())) return NoMatch();
  // ONNX Runtime 1.24 crashes on an empty one.
  if (!std::ranges::all_of(found->sizes(), [](const Dim& size) { return ProvablyAtLeast(size, 1); }))
    return Decline("a normalized axis may be empty", Remedy::kDimRange);
  if (const MaybeRefusal refusal = WhyNotFused(patch, Op::kInstanceNormalization, found->x->dtype()))
    return Decline(*refusal);
  return patch.Replace(
      patch.Emit(Op::kInstanceNormalization,
                 {found->x, &Filled(patch, *found->x, *channels, 1), &Filled(patch, *found->x, *channels, 0)},
                 {{"epsilon", found->epsilon}}));
}

// x * (1 / std_dev) => x / std_dev, which is also the form that ONNX Runtime fuses when it loads a model
Outcome DivideByStdDev(const Node& root, Patch& patch) {
  const m::Match at = MatchQuotient(root);
  return at && at.has(std_dev) ? patch.Replace(Emit(patch, Expr(at[numerator]) / at[std_dev])) : NoMatch();
}

}  // namespace

std::vector<Rule> Normalizations() {
  using enum Exactness;
  using enum Op;
  return {
      {"fuse-instance-normalization",
       "A normalization of each channel over dynamic axes becomes InstanceNormalization",
       {kDiv, kMul},
       kRounding,
       FuseInstanceNormalization},
      {"fuse-layer-normalization",
       "A normalization of the last axes becomes LayerNormalization, with its scale and bias",
       {kDiv, kMul, kAdd},
       kRounding,
       FuseOverLastAxes<kLayerNormalization>},
      {"fuse-rms-normalization",
       "A division by the root mean square becomes RMSNormalization, with its scale",
       {kDiv, kMul},
       kRounding,
       FuseOverLastAxes<kRMSNormalization>},
      {"divide-by-spread",
       "A normalization that stays decomposed divides by its standard deviation, in place of multiplying by the "
       "reciprocal",
       {kMul},
       kRounding,
       DivideByStdDev},
  };
}

}  // namespace whittle::rules
