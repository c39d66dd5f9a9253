#include "core/rules/attention_forms.h"

#include <cmath>

#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/fusion.h"
#include "core/rules/normal_forms.h"

namespace whittle::rules {
namespace {

// For two ends of a Reshape: whether one is what EmitGrouped makes of the other. The last size follows from the rest.
bool IsGroupingOf(const Value& grouped, const Value& by_heads) {
  if (!HasRank(&grouped, 4) || !HasRank(&by_heads, 4)) return false;
  const Shape& shape = *by_heads.shape();
  const int64_t heads = shape[1].number().value_or(0);
  const int64_t groups = (*grouped.shape())[1].number().value_or(0);
  return groups > 0 && heads > groups && heads % groups == 0 &&
         AreEqualUnlessEmpty(grouped.shape()->front(), shape[0]) &&
         AreEqualUnlessEmpty((*grouped.shape())[2], shape[2] * (heads / groups));
}

bool HaveSameHeads(const Value& a, const Value& b) {
  return HasRank(&a, 4) && HasRank(&b, 4) && (*a.shape())[1] == (*b.shape())[1];
}

// What a Reshape has grouped, or null.
const Value* Ungrouped(const Value* value) {
  const Node* reshape = SoleProducerIf(value, Op::kReshape);
  return reshape != nullptr && IsGroupingOf(*value, *reshape->input(0)) ? reshape->input(0) : nullptr;
}

// The grouped weights may take their shape from the grouped scores.
bool HasOneReaderOfContents(const Value& value) {
  return !value.is_pinned() &&
         std::ranges::count_if(value.uses(), [](const Use& use) { return use.user().op() != Op::kShape; }) == 1;
}

// MatMul(q, keys) * scale
std::optional<DecomposedAttention> ScaledProductIn(const Value* value, bool is_grouped) {
  Affine scaled = PeelScales({.x = value});
  if (is_grouped) {
    const Node* reshape = SoleProducerIf(scaled.x, Op::kReshape);
    if (reshape == nullptr || !IsGroupingOf(*reshape->input(0), *scaled.x)) return std::nullopt;
    scaled = PeelScales({.x = reshape->input(0), .scale = scaled.scale});
  }
  const Node* product = is_grouped && HasOneReaderOfContents(*scaled.x) ? ops::ProducerIf(scaled.x, Op::kMatMul)
                                                                        : SoleProducerIf(scaled.x, Op::kMatMul);
  if (product == nullptr) return std::nullopt;
  Affine q = PeelScales({.x = product->input(0)});
  if (is_grouped) {
    const Value* by_heads = Ungrouped(q.x);
    if (by_heads == nullptr || !HaveSameHeads(*q.x, *product->input(1))) return std::nullopt;
    q = PeelScales({.x = by_heads, .scale = q.scale});
  }
  const Affine keys = PeelScales({.x = product->input(1)});
  return DecomposedAttention{
      .q = q.x, .keys = keys.x, .scale = scaled.scale * q.scale * keys.scale, .is_grouped = is_grouped};
}

// The same, plus masks.
std::optional<DecomposedAttention> ScoresIn(const Value* value, bool is_grouped, size_t max_masks) {
  static const m::Var left, mask;
  static const m::Pattern masked = m::OneUse(left + mask);
  if (auto scores = ScaledProductIn(value, is_grouped)) return scores;
  if (max_masks == 0) return std::nullopt;
  for (const m::Match& at : m::Matches(masked, value)) {
    auto scores = ScoresIn(&at[left], is_grouped, max_masks - 1);
    if (!scores) continue;
    scores->masks.push_back(&at[mask]);
    return scores;
  }
  return std::nullopt;
}

// A fused operator does not broadcast. The lengths of the keys and values could differ only if a mask did that.
bool SizesAgree(const DecomposedAttention& attention) {
  const Shape& q = *attention.q->shape();
  const Shape& k = *attention.keys->shape();
  const Shape& v = *attention.v->shape();
  const auto fits = [&](const Value* mask) {
    if (mask->shape() == nullptr || mask->shape()->size() > 4) return false;
    Shape shape = *mask->shape();
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    return std::ranges::equal(std::span(shape).first(3), std::span(q).first(3), [](const Dim& own, const Dim& size) {
      return own.Is(1) || AreEqualUnlessEmpty(own, size);
    });
  };
  return AreEqualUnlessEmpty(q[0], k[0]) && AreEqualUnlessEmpty(q[0], v[0]) && AreEqualUnlessEmpty(k[1], v[1]) &&
         (attention.is_grouped || AreEqualUnlessEmpty(q[1], k[1])) && AreEqualUnlessEmpty(k[3], v[2]) &&
         std::ranges::all_of(attention.masks, fits);
}

}  // namespace

std::optional<DecomposedAttention> AttentionEndingIn(const Node& product) {
  constexpr size_t kMaxMasks = 2;
  static const m::Var logits, weights, guard;
  static const m::Pattern softmax = m::Bind(weights, m::Softmax(logits));
  static const m::Pattern guarded = m::Bind(guard, m::Where(m::IsNaN(weights), m::Filled(0), softmax));
  static const m::Pattern pattern = m::OneUse(m::AnyOf({softmax, guarded}));
  const Value* ungrouped = Ungrouped(product.input(0));
  const m::Match at = m::Find(pattern, ungrouped != nullptr ? ungrouped : product.input(0));
  auto attention = at ? ScoresIn(&at[logits], ungrouped != nullptr, kMaxMasks) : std::nullopt;
  if (!attention) return std::nullopt;
  attention->v = product.input(1);
  attention->is_guarded = at.has(guard);
  if (!HasRank(attention->q, 4) || !HasRank(attention->keys, 4) || !HasRank(attention->v, 4) ||
      ops::ResolveAxis(ops::SoftmaxAxis(at.node(weights)), 4) != 3 ||
      (at.has(guard) && !HaveSameShape(at[guard], at[weights])) ||
      (attention->is_grouped && !HaveSameHeads(*product.input(0), *attention->v)))
    return std::nullopt;
  return attention;
}

MaybeRefusal WhyNotOneOperator(const DecomposedAttention& attention) {
  if (!SizesAgree(attention)) return Refusal("an operand may broadcast", Remedy::kDim);
  // Runtimes take the root of the scale, and read 0 as the default.
  const auto scale = static_cast<float>(attention.scale);
  if (!std::isnormal(scale) || scale < 0) return "the scale is not positive";
  return {};
}

const Value* RepeatedIn(const Value* value) {
  static const m::Var shared, repeated;
  static const m::Pattern pattern = m::Reshape(m::Bind(repeated, m::Expand(shared)));
  const m::Match at = m::Find(pattern, value);
  if (!at || !HasRank(&at[shared], 5) || !HasRank(&at[repeated], 5)) return nullptr;
  const Shape& once = *at[shared].shape();
  const Dim& copies = (*at[repeated].shape())[2];
  const bool repeats =
      once[1].number() && once[2].Is(1) &&
      ProvablyEqual(*at[repeated].shape(), Shape{once[0], once[1], copies, once[3], once[4]}) &&
      std::ranges::equal(*value->shape(), Shape{once[0], once[1] * copies, once[3], once[4]}, AreEqualUnlessEmpty);
  return repeats ? &at[shared] : nullptr;
}

// Each size is spelt out: ONNX Runtime writes -1 for a lone dynamic one, and then refuses an empty tensor.
const Value& EmitWithHeads(Patch& patch, const Value& x, int64_t heads, const Value& rows, const Value& columns) {
  const std::vector sizes = {&EmitSize(patch, x, 0), &IntsConstant(patch, {heads}), &rows, &columns};
  return patch.Emit(Op::kReshape, {&x, &EmitConcat(patch, sizes, 0)});
}

const Value& EmitGrouped(Patch& patch, const Value& x, int64_t groups, const Value& columns) {
  const Value& heads_in_group = IntsConstant(patch, {(*x.shape())[1].constant() / groups});
  return EmitWithHeads(patch, x, groups, patch.Emit(Op::kMul, {&EmitSize(patch, x, 2), &heads_in_group}), columns);
}

}  // namespace whittle::rules
