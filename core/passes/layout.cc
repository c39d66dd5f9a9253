// Tries to make each layout node unnecessary, by giving the region on one side of it the layout of the other.

#include <algorithm>

#include "core/passes/layout_region.h"
#include "core/rewrite/committer.h"
#include "core/rewrite/pass.h"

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
  const Cost before = CostOf(patch.FindDeadCode().nodes);
  const Cost after = CostOf(patch.new_nodes());
  if (after.nodes > before.nodes || after.data > before.data * (1 + kRoundingError)) return false;
  return after.nodes < before.nodes || after.data < before.data * (1 - kRoundingError);
}

class Propagator {
 public:
  Propagator(PassContext& context, const Rule& rule) : context_(context), rule_(rule) {}

  Result<> Run() {
    for (const Node* node : NodesUnder(context_.model.graph(), Sealed::kSkip)) {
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
    constexpr int kMaxAttempts = 6;
    attempts_.resize(context_.model.node_id_limit());
    LayoutRegion region(*seed.graph(), [&](const Node& node) { return attempts_[node.id()] < kMaxAttempts; });
    const bool has_grown = region.Grow(value, chain);
    for (const Node* node : region.nodes()) ++attempts_[node->id()];
    Patch patch(context_, seed);
    if (!has_grown || !region.is_promising() || !region.Emit(patch) || !Pays(patch)) return false;
    return WHITTLE_TRY(Commit(patch, patch.Done(), rule_)).has_value();
  }

  PassContext& context_;
  const Rule& rule_;
  std::vector<int> attempts_;  // By node id.
};

Result<> Propagate(PassContext& context, std::span<const Rule* const> rules) {
  WHITTLE_TRY(context.inference.RefreshAll());
  return Propagator(context, *rules.front()).Run();
}

}  // namespace

Pass LayoutPass() {
  return {.name = "layout",
          .description = "Moves changes of layout through other operators, until they cancel",
          // A sum along an axis that has moved adds in another order.
          .rules = {{"propagate-layout", "A region takes another layout, if that moves less data or saves nodes",
                     Exactness::kSameArithmetic}},
          .run = Propagate};
}

}  // namespace whittle
