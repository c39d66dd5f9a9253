// Scaled dot-product attention that was spelt out. attention_operands.cc then takes in what surrounds it.

#include <cmath>
#include <limits>

#include "core/ops/reshape_targets.h"
#include "core/rewrite/builders.h"
#include "core/rules/attention_masks.h"
#include "core/rules/fusion.h"
#include "core/rules/matching.h"
#include "core/rules/reals.h"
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

std::optional<Scores> ScoresIn(const Value* value, size_t most_masks) {
  const Affine scaled = PeelScales({.x = value});
  if (const Node* product = SoleProducerIf(scaled.x, Op::kMatMul)) {
    const Affine q = PeelScales({.x = product->input(0)});
    const Affine keys = PeelScales({.x = product->input(1)});
    return Scores{.q = q.x, .keys = keys.x, .scale = scaled.scale * q.scale * keys.scale};
  }
  const Node* sum = most_masks == 0 ? nullptr : SoleProducerIf(value, Op::kAdd);
  for (size_t slot = 0; sum != nullptr && slot < 2; ++slot) {
    auto scores = ScoresIn(sum->input(slot), most_masks - 1);
    if (!scores) continue;
    scores->masks.push_back(sum->input(1 - slot));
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
  const bool is_half = mask.dtype() == DType::kFloat16;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (2 * magnitude < (is_half ? kLargestHalf : std::numeric_limits<float>::max())) return mask;
  return patch.Emit(Op::kMul, {&mask, &RealConstant(patch, mask.dtype(), is_half ? 1 - 0x1p-11 : 1 - 0x1p-24)});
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
  constexpr int kMaxReaders = 3;
  std::vector nodes = {&product};
  for (size_t next = 0; next < nodes.size() && nodes.size() < kMaxNodes; ++next) {
    for (const Value* input : nodes[next]->inputs()) {
      const Node* producer = input != nullptr && IsFloatingPoint(input->dtype()) ? input->producer() : nullptr;
      if (producer != nullptr && !std::ranges::contains(nodes, producer)) nodes.push_back(producer);
    }
  }
  const Node* reader = SoleReader(*product.output(0));
  for (int step = 0; step < kMaxReaders && reader != nullptr && reader->output(0) != nullptr; ++step)
    reader = SoleReader(*nodes.emplace_back(reader)->output(0));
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

// The p of Where(IsNaN(p), 0, p), or null.
const Value* GuardedBy(const Node* where) {
  const Node* test = where == nullptr ? nullptr : ops::ProducerIf(where->input(0), Op::kIsNaN);
  return test != nullptr && test->input(0) == where->input(2) ? where->input(2) : nullptr;
}

// MatMul(Softmax(MatMul(q, k') * scale + mask), v) => Attention(q, k, v, mask)
Outcome FuseAttention(const Node& root, Patch& patch) {
  constexpr size_t kMostMasks = 2;
  const Value* guarded = GuardedBy(SoleProducerIf(root.input(0), Op::kWhere));
  const Node* softmax =
      guarded != nullptr ? ops::ProducerIf(guarded, Op::kSoftmax) : SoleProducerIf(root.input(0), Op::kSoftmax);
  const auto scores = softmax == nullptr ? std::nullopt : ScoresIn(softmax->input(0), kMostMasks);
  const Value& v = *root.input(1);
  if (!scores || !HasRank(scores->q, 4) || !HasRank(scores->keys, 4) || !HasRank(&v, 4) ||
      ops::ResolveAxis(ops::SoftmaxAxis(*softmax), 4) != 3)
    return NoMatch();
  if (guarded != nullptr) return Decline("it turns NaN weights into zeros, which Attention does not");
  if (!SizesAgree(*scores, v)) return Decline("an operand may broadcast; try --dim");
  // Runtimes take the root of the scale, and read 0 as the default.
  const auto scale = static_cast<float>(scores->scale);
  if (!std::isnormal(scale) || scale < 0) return Decline("the scale is not positive");
  if (const auto reason = WhyNotFused(patch, Op::kAttention, v.dtype()); !reason.empty()) return Decline(reason);
  if (!AsksForFusions(patch.options()) && MayRunOnEmptyOperand(root, *scores))
    return Decline("ONNX Runtime's Attention refuses an empty batch or sequence; try --dim with a range for each");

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
  return {
      {.name = "fuse-attention",
       .description = "Two products around a Softmax become Attention, with their scale and mask",
       .roots = {Op::kMatMul},
       .numerics = Numerics::kRounding,
       .apply = FuseAttention},
  };
}

}  // namespace whittle::rules
