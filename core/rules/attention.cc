// Scaled dot-product attention that an exporter has decomposed. attention_operands.cc then takes in what surrounds it.

#include <cmath>
#include <limits>

#include "core/ops/reshape_shapes.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rewrite/ranges.h"
#include "core/rules/attention_masks.h"
#include "core/rules/fusion.h"
#include "core/rules/normal_forms.h"
#include "core/rules/rules.h"
#include "core/sym/zero_cases.h"

namespace whittle::rules {
namespace {

// MatMul(q, keys) * scale + masks
struct Scores {
  const Value* q;
  const Value* keys;  // Transposed.
  double scale;
  std::vector<const Value*> masks;
};

std::optional<Scores> ScoresIn(const Value* value, size_t max_masks) {
  static const m::Var left, right, mask;
  static const m::Pattern product = m::OneUse(m::MatMul(left, right)), masked = m::OneUse(left + mask);
  const Affine scaled = PeelScales({.x = value});
  if (const m::Match at = m::Find(product, scaled.x)) {
    const Affine q = PeelScales({.x = &at[left]});
    const Affine keys = PeelScales({.x = &at[right]});
    return Scores{.q = q.x, .keys = keys.x, .scale = scaled.scale * q.scale * keys.scale};
  }
  if (max_masks == 0) return std::nullopt;
  for (const m::Match& at : m::Matches(masked, value)) {
    auto scores = ScoresIn(&at[left], max_masks - 1);
    if (!scores) continue;
    scores->masks.push_back(&at[mask]);
    return scores;
  }
  return std::nullopt;
}

// The fused operator does not broadcast. The lengths of the keys and values could differ only if a mask did that.
bool SizesAgree(const Scores& scores, const Value& v) {
  const Shape& q = *scores.q->shape();
  const Shape& k = *scores.keys->shape();
  const Shape& values = *v.shape();
  for (const size_t axis : {0, 1}) {
    if (!AreEqualUnlessEmpty(q[axis], k[axis]) || !AreEqualUnlessEmpty(q[axis], values[axis])) return false;
  }
  return AreEqualUnlessEmpty(k[3], values[2]) && std::ranges::all_of(scores.masks, [&](const Value* mask) {
           if (mask->shape() == nullptr || mask->shape()->size() > 4) return false;
           Shape shape = *mask->shape();
           shape.insert(shape.begin(), 4 - shape.size(), 1);
           return std::ranges::equal(
               std::span(shape).first(3), std::span(q).first(3),
               [](const Dim& own, const Dim& size) { return own.Is(1) || AreEqualUnlessEmpty(own, size); });
         });
}

// ONNX Runtime gives zeros for a row that is all the lowest number, where a Softmax gives equal weights. A product
// lifts that number by one place and keeps the order. A Max would also lift what two masks hide to what one hides.
const Value& AboveLowest(Patch& patch, const Value& mask, double magnitude) {
  const bool is_float16 = mask.dtype() == DType::kFloat16;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (2 * magnitude < (is_float16 ? kMaxFloat16 : std::numeric_limits<float>::max())) return mask;
  return Emit(patch, Expr(mask) * (is_float16 ? 1 - 0x1p-11 : 1 - 0x1p-24));
}

// ONNX Runtime does not broadcast the last two axes of a mask.
const Value& WithBothLengths(Patch& patch, const Value& mask, const Value& q, const Value& k) {
  const Shape* shape = mask.shape();
  if (shape != nullptr && shape->size() >= 2 && AreEqualUnlessEmpty(shape->end()[-2], (*q.shape())[2]) &&
      AreEqualUnlessEmpty(shape->back(), (*k.shape())[2]))
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
    return mask;
  return patch.Emit(Op::kExpand, {&mask, &EmitConcat(patch, {&EmitSize(patch, q, 2), &EmitSize(patch, k, 2)}, 0)});
}

// The sizes that are not zero if the Reshapes succeed that part the heads before a product and join them after it.
Shape PositiveSizesAround(const Node& product) {
  constexpr size_t kMaxNodes = 96;
  constexpr int kMaxConsumers = 3;
  std::vector nodes = {&product};
  for (size_t next = 0; next < nodes.size() && nodes.size() < kMaxNodes; ++next) {
    for (const Value* input : nodes[next]->inputs()) {
      const Node* producer = input != nullptr && IsFloatingPoint(input->dtype()) ? input->producer() : nullptr;
      if (producer != nullptr && !std::ranges::contains(nodes, producer)) nodes.push_back(producer);
    }
  }
  const Node* consumer = SoleConsumer(*product.output(0));
  for (int step = 0; step < kMaxConsumers && consumer != nullptr && consumer->output(0) != nullptr; ++step)
    consumer = SoleConsumer(*nodes.emplace_back(consumer)->output(0));
  Shape sizes;
  for (const Node* node : nodes) {
    if (node->op() == Op::kReshape) sizes.append_range(ops::SizesKnownPositive(*node));
  }
  return sizes;
}

// ONNX Runtime's Attention refuses an empty operand, and the products take one.
bool MayRunOnEmptyOperand(const Node& product, const Scores& scores) {
  const Shape positive = PositiveSizesAround(product);
  const auto may_be_zero = [&](const Dim& size) { return !ProvablyAtLeast(size, 1) && !ZeroImplies(size, positive); };
  return std::ranges::any_of(std::array{scores.q, scores.keys, product.input(1)},
                             [&](const Value* operand) { return std::ranges::any_of(*operand->shape(), may_be_zero); });
}

// MatMul(Softmax(MatMul(q, k') * scale + mask), v) => Attention(q, k, v, mask)
Outcome FuseAttention(const Node& root, Patch& patch) {
  constexpr size_t kMaxMasks = 2;
  static const m::Var logits, weights, nan_guard, values;
  static const m::Pattern softmax = m::Bind(weights, m::Softmax(logits));
  static const m::Pattern guarded = m::Bind(nan_guard, m::Where(m::IsNaN(weights), m::Any(), softmax));
  static const m::Pattern pattern = m::MatMul(m::OneUse(m::AnyOf({softmax, guarded})), values);
  const m::Match at = m::Find(pattern, root);
  const auto scores = at ? ScoresIn(&at[logits], kMaxMasks) : std::nullopt;
  if (!scores) return NoMatch();
  const Value& v = at[values];
  if (!HasRank(scores->q, 4) || !HasRank(scores->keys, 4) || !HasRank(&v, 4) ||
      ops::ResolveAxis(ops::SoftmaxAxis(at.node(weights)), 4) != 3)
    return NoMatch();
  if (at.has(nan_guard)) return Decline("it turns NaN weights into zeros, which Attention does not");
  if (!SizesAgree(*scores, v)) return Decline("an operand may broadcast", Remedy::kDim);
  // Runtimes take the root of the scale, and read 0 as the default.
  const auto scale = static_cast<float>(scores->scale);
  if (!std::isnormal(scale) || scale < 0) return Decline("the scale is not positive");
  if (const MaybeRefusal refusal = WhyNotFused(patch, Op::kAttention, v.dtype())) return Decline(*refusal);
  if (!AsksForFusions(patch.options()) && MayRunOnEmptyOperand(root, *scores))
    return Decline("ONNX Runtime's Attention refuses an empty batch or sequence", Remedy::kDimRanges);

  const Value& k = EmitTranspose(patch, *scores->keys, {0, 1, 3, 2});
  std::vector inputs = {scores->q, &k, &v};
  if (!scores->masks.empty()) {
    const Value& mask = scores->masks.size() == 1 ? *scores->masks.front() : patch.Emit(Op::kAdd, scores->masks);
    const double largest = MaskMagnitude(patch, mask, /*inputs_are_flags=*/AsksForFusions(patch.options()));
    if (std::isinf(largest)) return Decline("the mask may hide a whole row with -inf, on which runtimes differ");
    if (scores->masks.size() == 2 &&
        MasksMayCancel(patch, *scores->masks[0], *scores->masks[1], AsksForFusions(patch.options())))
      return Decline("its two masks may be large and cancel");
    inputs.push_back(&WithBothLengths(patch, AboveLowest(patch, mask, largest), *scores->q, k));
  }
  return patch.Replace(patch.Emit(Op::kAttention, inputs, {{"scale", scale}}));
}

}  // namespace

std::vector<Rule> Attention() {
  using enum Exactness;
  using enum Op;
  return {
      {"fuse-attention",
       "Two products around a Softmax become Attention, with their scale and mask",
       {kMatMul},
       kRounding,
       FuseAttention},
  };
}

}  // namespace whittle::rules
