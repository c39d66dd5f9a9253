// Chains of Transpose, Reshape, Flatten, Squeeze and Unsqueeze.

#include "core/axes/nodes.h"
#include "core/rewrite/builders.h"
#include "core/rules/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// A longer chain is merged piece by piece.
constexpr size_t kLongestChain = 8;

// Attention fusers know a padding mask by the two Unsqueeze nodes that take it from [batch, length] to
// [batch, 1, 1, length]. All layers share them, so merging them would save one node and cost every fusion.
bool IsAttentionMask(const Node& root) {
  const Node* inner = ops::ProducerIf(root.input(0), Op::kUnsqueeze);
  const Shape* shape = root.output(0)->shape();
  if (root.op() != Op::kUnsqueeze || inner == nullptr || shape == nullptr || shape->size() != 4) return false;
  const Node* cast = ops::ProducerIf(inner->input(0), Op::kCast);
  const Value* source = (cast != nullptr ? cast : inner)->input(0);
  return source->role() == Value::Role::kInput && source->shape() != nullptr && source->shape()->size() == 2 &&
         (*shape)[1].Is(1) && (*shape)[2].Is(1) && !IsFloatingPoint(source->dtype());
}

// Layout(... Layout(x)) => the fewest nodes that do the same. Moving data counts first, and then nodes.
Outcome MergeLayoutChain(const Node& root, Patch& patch) {
  if (root.output(0)->is_constant()) return NoMatch();
  if (IsAttentionMask(root)) return Decline("attention fusers look for this spelling of a mask");
  std::vector<const Node*> originals;
  axes::Chain chain;
  std::pair<int64_t, int64_t> freed;
  std::pair<int64_t, int64_t> best_gain;
  std::optional<std::pair<axes::Spelling, const Value*>> best;
  bool is_freed = true;
  for (const Node* node = &root; node != nullptr && originals.size() < kLongestChain;
       node = node->input(0)->producer()) {
    const auto own = axes::ChainOf(*node);
    if (!own) break;
    is_freed = is_freed && (node == &root || SoleProducerIf(node->output(0), node->op()) != nullptr);
    if (is_freed) freed = {freed.first + (node->op() == Op::kTranspose ? 1 : 0), freed.second + 1};
    originals.push_back(node);
    chain = axes::Then(*own, chain);
    const auto spelling =
        axes::Spelling::Find(axes::Simplify(chain, *node->input(0)->shape()), originals, patch.opset());
    if (!spelling) continue;
    const std::pair gain(freed.first - spelling->transposes(), freed.second - spelling->nodes());
    if (gain <= best_gain || gain.second < 0) continue;
    best_gain = gain;
    best.emplace(*spelling, node->input(0));
  }
  return best ? patch.Replace(best->first.Emit(patch, *best->second)) : NoMatch();
}

// Gather(Transpose(x), scalar) => Gather(x, scalar), if only the gathered axis had moved
Outcome GatherBeforeTranspose(const Node& root, Patch& patch) {
  const Node* transpose = SoleProducerIf(root.input(0), Op::kTranspose);
  const Shape* indices = root.input(1)->shape();
  if (transpose == nullptr || indices == nullptr || !indices->empty() || !axes::ChainOf(*transpose)) return NoMatch();
  Ints perm = ops::PermutationOf(*transpose).value_or(Ints());
  const auto axis = ops::ResolveAxis(root.attribute_or<int64_t>("axis", 0), perm.size());
  if (!axis) return NoMatch();
  const int64_t source = perm[*axis];
  std::erase(perm, source);
  if (!std::ranges::is_sorted(perm)) return Decline("the other axes move too");
  return patch.Replace(Draft(patch, root).SetInput(0, transpose->input(0)).Set("axis", source).Emit());
}

}  // namespace

std::vector<Rule> LayoutChains() {
  return {
      {.name = "merge-layout-chain",
       .description = "Transposes, reshapes and unit axes in a row become the fewest nodes, or none",
       .roots = {Op::kTranspose, Op::kReshape, Op::kFlatten, Op::kSqueeze, Op::kUnsqueeze},
       .apply = MergeLayoutChain},
      {.name = "gather-before-transpose",
       .description = "A Transpose that only moves the axis which a Gather then drops goes",
       .roots = {Op::kGather},
       .apply = GatherBeforeTranspose},
  };
}

}  // namespace whittle::rules
