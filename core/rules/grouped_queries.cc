// Grouped-query attention (GQA) with no fused operator. Exporters repeat each head of the KV cache for the queries that
// share it, and so copy the whole cache several times for each token.

#include <algorithm>
#include <ranges>

#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rules/attention_forms.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

bool TreatsHeadsAlike(const Node& node) {
  if (node.op() == Op::kTranspose) return ops::PermutationOf(node) == Ints{0, 1, 3, 2};
  const Value* factor = node.op() == Op::kMul ? node.input(1) : nullptr;
  return factor != nullptr && (HasRank(factor, 0) || factor->type().static_shape() == Ints{1});
}

// MatMul(q, Repeat(k)) => Reshape(MatMul(Reshape(q), k))
Outcome GroupQueries(const Node& root, Patch& patch) {
  constexpr size_t kMaxSteps = 2;
  const Value& left = *root.input(0);
  const Value* repeated = root.input(1);
  std::vector<const Node*> steps;
  while (steps.size() < kMaxSteps && SoleProducer(repeated) != nullptr && TreatsHeadsAlike(*repeated->producer()))
    repeated = steps.emplace_back(repeated->producer())->input(0);
  const Value* shared = HasRank(&left, 4) && HasRank(repeated, 4) ? RepeatedIn(repeated) : nullptr;
  if (shared == nullptr) return NoMatch();
  const int64_t groups = (*shared->shape())[1].constant();
  const int64_t heads = (*left.shape())[1].number().value_or(0);
  if (groups == 0 || heads <= groups || !(*repeated->shape())[1].Is(heads)) return NoMatch();
  if (patch.options().target == Target::kShader) return NoMatch();

  const Value* right = &EmitWithAxes(patch, Op::kSqueeze, *shared, {2});
  for (const Node* step : std::views::reverse(steps)) right = &NodeBuilder(patch, *step).SetInput(0, right).Emit();
  // The sizes of the keys are known where those of the scores may not be, and a Shape of those would stop a later
  // fusion.
  const Value& grouped = EmitGrouped(patch, left, groups, EmitSize(patch, *right, 2));
  const Value& product = NodeBuilder(patch, root).SetInputs({&grouped, right}).Emit();
  return patch.Replace(EmitWithHeads(patch, product, heads, EmitSize(patch, left, 2), EmitSize(patch, *right, 3)));
}

}  // namespace

std::vector<Rule> GroupedQueries() {
  return {
      {"group-queries",
       "Grouped-query attention (GQA): a product takes the queries that share a head together, in place of copies of "
       "that head",
       {Op::kMatMul},
       Exactness::kRounding,
       GroupQueries},
  };
}

}  // namespace whittle::rules
