// Evaluates the pending constants that are left, region by region, and stores those that fit.

#include <algorithm>

#include "core/fold/constant_region.h"
#include "core/rewrite/attention_scales.h"
#include "core/rewrite/miscompiled_pairs.h"
#include "core/rewrite/pass.h"

namespace whittle {
namespace {

using Region = std::vector<const Node*>;

// The values of a region to store, evaluated.
Result<std::vector<const Value*>> ChooseAndEvaluate(PassContext& context, const Region& region, const Rule& rule) {
  while (true) {
    FoldChoice choice(context.model, region);
    while (const Node* kept = context.budget.Fits(choice.growth()) ? nullptr : choice.KeepLargest()) {
      context.Decline(rule, *kept, kOverGrowthLimit);
    }
    std::vector<const Value*> frontier = choice.Frontier();
    WHITTLE_TRY(context.folder.Evaluate(frontier));
    // A node that failed stays, so the frontier moves up to its inputs.
    if (!std::ranges::contains(frontier, nullptr, &Value::contents)) return frontier;
  }
}

Result<> Store(PassContext& context, const Region& region, const Rule& rule) {
  const std::vector<const Value*> frontier = WHITTLE_TRY(ChooseAndEvaluate(context, region, rule));
  const auto interpreted =
      std::ranges::find_if(region, [&](const Node* node) { return context.folder.DependsOnInterpreter(*node); });
  return context.EditMany(rule, interpreted != region.end() ? **interpreted : *region.back(), [&](Model& model) {
    for (const Value* value : frontier) {
      const Value& constant = model.NewConstant(value->name(), *value->contents());
      model.Insert(constant, *value->graph());
      model.ReplaceUses(*value, constant);
    }
    context.EraseDead(model, frontier);
    return std::ranges::count(region, nullptr, &Node::graph);
  });
}

Result<> Materialize(PassContext& context, std::span<const Rule* const> rules) {
  WHITTLE_TRY(context.inference.RefreshAll());
  context.budget.Release();
  std::vector<std::pair<int64_t, Region>> regions;
  const auto must_stay = [](const Node& node) { return IsRootOfAttentionScale(node) || GuardsCodes(node); };
  for (Region& region : FindConstantRegions(context.model, must_stay)) {
    const bool is_promised = std::ranges::any_of(region, [&](const Node* node) {
      return node->output(0) != nullptr && context.precomputed.contains(node->output(0)->id());
    });
    if (!is_promised && context.stores != PassContext::Stores::kAll) continue;
    const int64_t growth = FoldChoice(context.model, region).growth();
    regions.emplace_back(is_promised ? std::min<int64_t>(growth, 0) : growth, std::move(region));
  }
  context.precomputed.clear();
  // Regions that shrink the model make room for those that grow it. Of these, rules have a claim for their weights.
  std::ranges::stable_sort(regions, {}, &std::pair<int64_t, Region>::first);
  for (const auto& [growth, region] : regions) WHITTLE_TRY(Store(context, region, *rules.front()));
  return {};
}

}  // namespace

Pass MaterializePass() {
  return {.name = "materialize",
          .description = "Evaluates large constant subgraphs, each as one plan",
          .phase = Phase::kMaterialize,
          .rules = {{kFoldLargeConstants, "A constant subgraph becomes its results, as far as --max-growth allows",
                     Exactness::kBitExact}},
          .run = Materialize,
          .finishes = {"fold", kFoldConstants}};
}

}  // namespace whittle
