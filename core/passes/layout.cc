// Tries to make each layout node unnecessary, by giving the region on one side of it the layout of the other.

#include <algorithm>

#include "core/passes/layout_region.h"
#include "core/passes/pass.h"
#include "core/rewrite/committer.h"

namespace whittle {
namespace {

struct Cost {
  double data = 0;
  int64_t nodes = 0;
};

Cost CostOf(const std::vector<const Node*>& nodes) {
  Cost cost;
  for (const Node* node : nodes) {
    if (node->output(0) != nullptr && node->output(0)->is_constant()) continue;
    cost.data += axes::LayoutCost(*node);
    ++cost.nodes;
  }
  return cost;
}

// Data moved counts before nodes, and neither may rise.
bool Pays(const Patch& patch) {
  constexpr double kRoundingError = 1e-9;
  const Cost before = CostOf(patch.FindCasualties().nodes);
  const Cost after = CostOf(patch.new_nodes());
  if (after.nodes > before.nodes || after.data > before.data * (1 + kRoundingError)) return false;
  return after.nodes < before.nodes || after.data < before.data * (1 - kRoundingError);
}

class Propagator {
 public:
  Propagator(Workspace& workspace, const Rule& rule, Tally& tally)
      : workspace_(workspace), rule_(rule), tally_(tally) {}

  Result<> Run() {
    for (const Node* node : NodesUnder(workspace_.model.graph(), Sealed::kSkip)) {
      const auto chain = node->graph() == nullptr ? std::nullopt : axes::ChainOf(*node);
      if (!chain || node->output(0)->is_constant() || !node->is_needed()) continue;
      if (WHITTLE_TRY(Try(*node, *node->output(0), axes::Inverse(*chain)))) continue;
      WHITTLE_TRY(Try(*node, *node->input(0), *chain));
    }
    return {};
  }

 private:
  Result<bool> Try(const Node& seed, const Value& value, const axes::Chain& chain) {
    // Many seeds border one large region, so each node takes part in only a few attempts.
    constexpr int kMostAttempts = 6;
    attempts_.resize(workspace_.model.node_id_limit());
    LayoutRegion region(*seed.graph(), [&](const Node& node) { return attempts_[node.id()] < kMostAttempts; });
    const bool has_spread = region.Spread(value, chain);
    for (const Node* node : region.nodes()) ++attempts_[node->id()];
    Patch patch(workspace_, seed);
    if (!has_spread || !region.is_promising() || !region.Emit(patch) || !Pays(patch)) return false;
    return WHITTLE_TRY(Commit(patch, patch.Done(), rule_, tally_)).has_value();
  }

  Workspace& workspace_;
  const Rule& rule_;
  Tally& tally_;
  std::vector<int> attempts_;  // By node id.
};

Result<> Propagate(Workspace& workspace, std::span<const Rule* const> rules, Tally& tally) {
  WHITTLE_TRY(workspace.analyzer.RefreshAll());
  return Propagator(workspace, *rules.front(), tally).Run();
}

}  // namespace

Pass LayoutPass() {
  return {.name = "layout",
          .description = "Moves changes of layout through other operators, until they cancel",
          // A sum along an axis that has moved adds in another order.
          .rules = {{.name = "propagate-layout",
                     .description = "A region takes another layout, if that moves less data or saves nodes",
                     .numerics = Numerics::kRounding,
                     .keeps_arithmetic = true}},
          .run = Propagate};
}

}  // namespace whittle
