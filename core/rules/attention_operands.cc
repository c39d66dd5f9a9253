// Work around an Attention node that it can do itself.

#include "core/ops/attributes.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/attention_forms.h"
#include "core/rules/fusion.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

enum Slot : uint8_t { kQuery, kKeys, kValues, kMask, kPastKeys, kPastValues };

bool HasHeadsApart(const Node& attention) {
  return std::ranges::all_of(std::array{kQuery, kKeys, kValues}, [&](Slot slot) {
    return HasRank(attention.input(slot), 4) && (*attention.input(slot)->shape())[1].number().value_or(0) > 0;
  });
}

// It has no past, and gives no more than its result.
bool IsStateless(const Node& attention) {
  return attention.outputs().size() == 1 && attention.input_count() <= kPastKeys;
}

// Grouped-query attention (GQA): Attention(q, Repeat(k), Repeat(v)) => Attention(q, k, v)
Outcome FuseGroupedQueryAttention(const Node& root, Patch& patch) {
  if (!HasHeadsApart(root) || !IsStateless(root) || root.FindAttribute("kv_num_heads") != nullptr) return NoMatch();
  const Value* k = RepeatedIn(root.input(kKeys));
  const Value* v = RepeatedIn(root.input(kValues));
  if (k == nullptr || v == nullptr || (*k->shape())[1] != (*v->shape())[1]) return NoMatch();
  return patch.Replace(NodeBuilder(patch, root)
                           .SetInput(kKeys, &EmitWithAxes(patch, Op::kSqueeze, *k, {2}))
                           .SetInput(kValues, &EmitWithAxes(patch, Op::kSqueeze, *v, {2}))
                           .Emit());
}

// A KV cache: a Concat of the past and the new, which only this node and the graph's outputs read.
const Node* KvCacheIn(const Node& attention, Slot slot) {
  const Value& cache = *attention.input(slot);
  static const m::Var past, fresh;
  static const m::Pattern pattern = m::Concat(past, fresh);
  const m::Match at = m::Find(pattern, &cache);
  const Node* concat = cache.producer();
  if (!at || concat->graph() != attention.graph() || concat->input_count() != 2 || AxisOf(*concat) != 2 ||
      !HasRank(&at[fresh], 4))
    return nullptr;
  const bool is_private = std::ranges::all_of(cache.uses(), [&](const Use& use) {
    return (&use.user() == &attention && use.slot() == slot) || &use.user() == &attention.graph()->return_node();
  });
  return is_private ? concat : nullptr;
}

// Attention(q, Concat(past_k, k), Concat(past_v, v)) => Attention(q, k, v, past_k, past_v)
Outcome TakeKvCache(const Node& root, Patch& patch) {
  if (!HasHeadsApart(root) || !IsStateless(root)) return NoMatch();
  const Node* keys = KvCacheIn(root, kKeys);
  const Node* values = KvCacheIn(root, kValues);
  if (keys == nullptr || values == nullptr) return NoMatch();
  if (ops::Attributes(root).Flag("is_causal")) return Decline("a past would shift the causal mask");
  // ONNX Runtime needs new keys, and there are some whenever there are queries.
  const Dim length = UnlessEmpty((*root.input(kQuery)->shape())[2]);
  for (const Node* concat : {keys, values}) {
    if (!ProvablyEqual(UnlessEmpty((*concat->input(1)->shape())[2]), length))
      return Decline("the new keys and values may not be as many as the queries");
  }
  const Node& attention = NodeBuilder(patch, root)
                              .SetInput(kKeys, keys->input(1))
                              .SetInput(kValues, values->input(1))
                              .SetInput(kPastKeys, keys->input(0))
                              .SetInput(kPastValues, values->input(0))
                              .EmitNode(3);
  patch.Substitute(*keys->output(0), *attention.output(1));
  patch.Substitute(*values->output(0), *attention.output(2));
  return patch.Replace(*attention.output(0));
}

// Between [batch, length, heads, size] and [batch, heads, length, size].
bool SwapsHeads(const Node* node) {
  return node != nullptr && node->op() == Op::kTranspose && ops::PermutationOf(*node) == Ints{0, 2, 1, 3};
}

int64_t WidthOf(const Value& by_heads) {
  return HasRank(&by_heads, 4) ? ((*by_heads.shape())[1] * (*by_heads.shape())[3]).number().value_or(0) : 0;
}

// An operand as [batch, length, heads * size], if the Transpose that parted its heads can go. Null otherwise.
const Value* Joined(Patch& patch, const Value& operand) {
  static const m::Var x, by_heads, rope;
  static const m::Pattern swapped = m::OneUse(m::Passing(m::Bind(by_heads, m::Transpose(x)), [](const Value& value) {
    return SwapsHeads(value.producer()) && WidthOf(value) > 0;
  }));
  static const m::Pattern pattern = m::AnyOf({swapped, m::OneUse(m::Bind(rope, m::RotaryEmbedding(swapped)))});
  const m::Match at = m::Find(pattern, &operand);
  if (!at || WidthOf(operand) <= 0) return nullptr;
  const Value& joined = EmitReshape(patch, at[x], {0, 0, WidthOf(at[by_heads])});
  if (!at.has(rope)) return &joined;
  return &NodeBuilder(patch, at.node(rope))
              .SetInput(0, &joined)
              .Set("num_heads", (*operand.shape())[1].constant())
              .Emit();
}

// The same for all three, which may also be the slices of one projection.
std::vector<const Value*> JoinedOperands(Patch& patch, const Node& attention) {
  std::vector<const Value*> operands = attention.inputs();
  operands.resize(kValues + 1);
  const Node* split = SoleProducerIf(operands[kQuery], Op::kSplit);
  const auto is_slice = [&](const Value* operand) { return SoleProducer(operand) == split && WidthOf(*operand) > 0; };
  if (split == nullptr || AxisOf(*split) != 1 || split->outputs().size() != 3 ||
      !std::ranges::all_of(operands, is_slice)) {
    for (const Value*& operand : operands) operand = Joined(patch, *operand);
    return operands;
  }
  const Value* whole = Joined(patch, *split->input(0));
  if (whole == nullptr) return {nullptr};
  Ints widths;
  for (const Value* slice : split->outputs()) widths.push_back(WidthOf(*slice));
  const Node& slices = EmitSplit(patch, *whole, 2, widths);
  for (const Value*& operand : operands)
    operand = slices.output(std::ranges::find(split->outputs(), operand) - split->outputs().begin());
  return operands;
}

// Transpose(Attention(Transpose(q), Transpose(k), Transpose(v))) => Attention(q, k, v), between reshapes that cancel
Outcome TakeHeadSplit(const Node& root, Patch& patch) {
  const Node* back = SoleConsumer(*root.output(0));
  if (!HasHeadsApart(root) || !SwapsHeads(back) || !back->is_needed()) return NoMatch();
  const std::vector<const Value*> operands = JoinedOperands(patch, root);
  if (std::ranges::contains(operands, nullptr)) return NoMatch();
  const int64_t heads = (*root.input(kQuery)->shape())[1].constant();
  NodeBuilder builder(patch, root);
  for (const Slot slot : {kQuery, kKeys, kValues}) builder.SetInput(slot, operands[slot]);
  const Node& attention =
      builder.Set("q_num_heads", heads).Set("kv_num_heads", (*root.input(kKeys)->shape())[1].constant()).EmitNode();
  const int64_t size = root.input(kValues)->shape()->back().constant();
  patch.Substitute(*back->output(0), EmitReshape(patch, *attention.output(0), {0, 0, heads, size}));
  for (size_t slot = 1; slot < root.outputs().size(); ++slot) {
    if (root.output(slot) != nullptr) patch.Substitute(*root.output(slot), *attention.output(slot));
  }
  return patch.Done();
}

}  // namespace

std::vector<Rule> AttentionOperands() {
  using enum Exactness;
  using enum Op;
  return {
      {"group-attention-heads",
       "Grouped-query attention (GQA): Attention shares keys and values among heads itself, in place of the nodes that "
       "repeat them",
       {kAttention},
       kRounding,
       FuseGroupedQueryAttention},
      {"take-attention-cache", "Attention appends to the KV cache itself", {kAttention}, kRounding, TakeKvCache},
      {"take-attention-heads", "Attention parts and joins its heads itself", {kAttention}, kRounding, TakeHeadSplit},
  };
}

}  // namespace whittle::rules
