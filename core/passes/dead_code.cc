// Dead code elimination, for what was dead in the input. What a rewrite makes dead goes with that rewrite.

#include <ranges>

#include "core/fold/float16_rounding.h"
#include "core/rewrite/pass.h"

namespace whittle {
namespace {

constexpr std::string_view kDeadNodes = "remove-dead-nodes";
constexpr std::string_view kUnread = "remove-unread-initializers";

// From the back, so that a node's consumers have gone before it is looked at.
Result<> RemoveDeadNodes(PassContext& context, const Rule& rule) {
  const std::vector<const Node*> nodes = NodesUnder(context.model.graph(), Sealed::kSkip);
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->graph() == nullptr || node->is_needed()) continue;
    if (GuardsRounding(*node, context.options.numerics)) {
      context.Decline(rule, *node, kKeptForRounding);
    } else if (context.inference.IsRemovable(*node)) {
      WHITTLE_TRY(context.Edit(rule, *node, [&](Model& model) { model.Erase(*node); }));
    } else {
      context.Decline(rule, *node, "an unknown operator may have effects");
    }
  }
  return {};
}

Result<> RemoveUnreadInitializers(PassContext& context, const Rule& rule) {
  for (const Graph* graph : GraphsUnder(context.model.graph(), Sealed::kSkip)) {
    for (const Value* initializer : graph->initializers()) {
      if (!initializer->is_needed())
        WHITTLE_TRY(context.Edit(rule, graph->return_node(), [&](Model& model) { model.Erase(*initializer); }));
    }
  }
  return {};
}

Result<> EliminateDeadCode(PassContext& context, std::span<const Rule* const> rules) {
  // Only then do the types of dead nodes matter.
  if (context.options.numerics == Numerics::kExact) WHITTLE_TRY(context.inference.RefreshAll());
  if (const Rule* rule = RuleNamed(rules, kDeadNodes)) WHITTLE_TRY(RemoveDeadNodes(context, *rule));
  if (const Rule* rule = RuleNamed(rules, kUnread)) WHITTLE_TRY(RemoveUnreadInitializers(context, *rule));
  return {};
}

}  // namespace

Pass DeadCodePass() {
  return {.name = "prune",
          .description = "Dead code elimination: removes what reaches no output",
          .phase = Phase::kPrepare,
          .rules = {{kDeadNodes, "A node whose outputs nothing reads goes", Exactness::kBitExact},
                    {kUnread, "An initializer that nothing reads goes, unless it is an input's default",
                     Exactness::kBitExact}},
          .run = EliminateDeadCode};
}

}  // namespace whittle
