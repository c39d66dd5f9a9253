// Chains of Transpose, Reshape, Flatten, Squeeze and Unsqueeze.

#include "core/axes/nodes.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// A longer chain is merged piece by piece.
constexpr size_t kMaxChainLength = 8;

// Attention fusers know a padding mask by the two Unsqueeze nodes that take it from [batch, length] to
// [batch, 1, 1, length]. All layers share them, so merging them would save one node and cost every fusion.
bool IsAttentionMask(const Node& root) {
  static const m::Pattern mask = m::Passing(m::Any(), [](const Value& value) {
    return value.role() == Value::Role::kInput && HasRank(&value, 2) && !IsFloatingPoint(value.dtype());
  });
  static const m::Pattern pattern = m::Unsqueeze(m::Unsqueeze(m::AnyOf({mask, m::Cast(mask)})));
  const Shape* shape = root.output(0)->shape();
  return m::Find(pattern, root) && HasRank(root.output(0), 4) && (*shape)[1].Is(1) && (*shape)[2].Is(1);
}

// Layout(... Layout(x)) => the fewest nodes that do the same. Moving data counts first, and then nodes.
Outcome MergeLayoutChain(const Node& root, Patch& patch) {
  if (root.output(0)->is_constant()) return NoMatch();
  if (IsAttentionMask(root)) return Decline("attention fusers look for this form of a mask");
  std::vector<const Node*> originals;
  axes::Chain chain;
  std::pair<int64_t, int64_t> freed;
  std::pair<int64_t, int64_t> best_gain;
  std::optional<std::pair<axes::NodeSequence, const Value*>> best;
  bool is_freed = true;
  for (const Node* node = &root; node != nullptr && originals.size() < kMaxChainLength;
       node = node->input(0)->producer()) {
    const auto own = axes::ChainOf(*node);
    if (!own) break;
    is_freed = is_freed && (node == &root || SoleProducerIf(node->output(0), node->op()) != nullptr);
    if (is_freed) freed = {freed.first + (node->op() == Op::kTranspose ? 1 : 0), freed.second + 1};
    originals.push_back(node);
    chain = axes::Then(*own, chain);
    const auto sequence =
        axes::NodeSequence::Find(axes::Simplify(chain, *node->input(0)->shape()), originals, patch.opset());
    if (!sequence) continue;
    const std::pair gain(freed.first - sequence->transposes(), freed.second - sequence->nodes());
    if (gain <= best_gain || gain.second < 0) continue;
    best_gain = gain;
    best.emplace(*sequence, node->input(0));
  }
  return best ? patch.Replace(best->first.Emit(patch, *best->second)) : NoMatch();
}

// Gather(Transpose(x), scalar) => Gather(x, scalar), if only the gathered axis had moved
Outcome GatherBeforeTranspose(const Node& root, Patch& patch) {
  static const m::Var x, transpose, index;
  static const m::Pattern pattern = m::Gather(m::OneUse(m::Bind(transpose, m::Transpose(x))), index);
  const m::Match at = m::Find(pattern, root);
  if (!at || !HasRank(&at[index], 0) || !axes::ChainOf(at.node(transpose))) return NoMatch();
  Ints perm = ops::PermutationOf(at.node(transpose)).value_or(Ints());
  const auto axis = ops::AxisOf(root, perm.size());
  if (!axis) return NoMatch();
  const int64_t source = perm[*axis];
  std::erase(perm, source);
  if (!std::ranges::is_sorted(perm)) return Decline("the other axes move too");
  return patch.Replace(NodeBuilder(patch, root).SetInput(0, &at[x]).Set("axis", source).Emit());
}

}  // namespace

std::vector<Rule> LayoutChains() {
  using enum Exactness;
  using enum Op;
  return {
      {"merge-layout-chain",
       "Transposes, reshapes and unit axes in a row become the fewest nodes, or none",
       {kTranspose, kReshape, kFlatten, kSqueeze, kUnsqueeze},
       kBitExact,
       MergeLayoutChain},
      {"gather-before-transpose",
       "A Transpose that only moves the axis which a Gather then drops goes",
       {kGather},
       kBitExact,
       GatherBeforeTranspose},
  };
}

}  // namespace whittle::rules
