// Scaled dot-product attention that an exporter has decomposed. attention_operands.cc then takes in what surrounds it.

#include <cmath>
#include <expected>
#include <limits>

#include "core/ops/reshape_shapes.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/ranges.h"
#include "core/rules/attention_forms.h"
#include "core/rules/attention_masks.h"
#include "core/rules/fusion.h"
#include "core/rules/rules.h"
#include "core/sym/zero_cases.h"

namespace whittle::rules {
namespace {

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
bool MayRunOnEmptyOperand(const Node& product, const DecomposedAttention& attention) {
  const Shape positive = PositiveSizesAround(product);
  const auto may_be_zero = [&](const Dim& size) { return !ProvablyAtLeast(size, 1) && !ZeroImplies(size, positive); };
  return std::ranges::any_of(std::array{attention.q, attention.keys, attention.v},
                             [&](const Value* operand) { return std::ranges::any_of(*operand->shape(), may_be_zero); });
}

// Behind the guard, a row that -inf hides gives zeros, as it does in Attention.
std::expected<const Value*, const char*> MaskOf(Patch& patch, const DecomposedAttention& attention) {
  const std::vector<const Value*>& masks = attention.masks;
  const bool inputs_are_flags = AsksForFusions(patch.options());
  const Value& mask = masks.size() == 1 ? *masks.front() : patch.Emit(Op::kAdd, masks);
  const double largest = attention.is_guarded ? MagnitudeBesideHidden(patch, mask, inputs_are_flags)
                                              : MaskMagnitude(patch, mask, inputs_are_flags);
  if (std::isinf(largest)) return std::unexpected("the mask may hide a whole row with -inf, on which runtimes differ");
  if (masks.size() == 2 && MasksMayCancel(patch, *masks[0], *masks[1], inputs_are_flags))
    return std::unexpected("its two masks may be large and cancel");
  return &AboveLowest(patch, mask, largest);
}

// MatMul(Softmax(MatMul(q, k') * scale + mask), v) => Attention(q, k, v, mask)
Outcome FuseAttention(const Node& root, Patch& patch) {
  const std::optional<DecomposedAttention> attention = AttentionEndingIn(root);
  if (!attention) return NoMatch();
  if (const MaybeRefusal refusal = WhyNotOneOperator(*attention)) return Decline(*refusal);
  if (const MaybeRefusal refusal = WhyNotFused(patch, Op::kAttention, attention->v->dtype())) return Decline(*refusal);
  if (!AsksForFusions(patch.options()) && MayRunOnEmptyOperand(root, *attention))
    return Decline("ONNX Runtime's Attention refuses an empty batch or sequence", Remedy::kDimRanges);

  const Value& k = EmitTranspose(patch, *attention->keys, {0, 1, 3, 2});
  std::vector inputs = {attention->q, &k, attention->v};
  if (!attention->masks.empty()) {
    const auto mask = MaskOf(patch, *attention);
    if (!mask) return Decline(mask.error());
    inputs.push_back(&WithBothLengths(patch, **mask, *attention->q, k));
  }
  const Value& fused = patch.Emit(Op::kAttention, inputs, {{"scale", static_cast<float>(attention->scale)}});
  if (!attention->is_grouped) return patch.Replace(fused);
  return patch.Replace(EmitGrouped(patch, fused, (*k.shape())[1].constant(), EmitSize(patch, *attention->v, 3)));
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
