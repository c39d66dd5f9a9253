// Common subexpression elimination (CSE): gives all consumers of equal values the first of them. One walk in
// topological order is enough, since a node's inputs have been merged by the time that it is looked at.

#include <ranges>

#include "core/ir/outputs.h"
#include "core/ops/elements.h"
#include "core/passes/fingerprints.h"
#include "core/passes/scoped_map.h"
#include "core/rewrite/committer.h"
#include "core/rewrite/pass.h"
#include "core/tensor/equality.h"

namespace whittle {
namespace {

constexpr std::string_view kConstants = "merge-equal-constants";
constexpr std::string_view kShapeValues = "merge-equal-sizes";
constexpr std::string_view kNodes = "merge-equal-nodes";

// ONNX Runtime updates the running statistics of a BatchNormalization in training mode in place.
bool IsRunningStatistic(const Value& value) {
  constexpr size_t kMean = 3;
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    return use.user().outputs().size() > 1 && use.user().op_type() == "BatchNormalization" && use.slot() >= kMean;
  });
}

class Cse {
 public:
  Cse(PassContext& context, std::span<const Rule* const> rules)
      : context_(context),
        constants_rule_(RuleNamed(rules, kConstants)),
        sizes_rule_(RuleNamed(rules, kShapeValues)),
        nodes_rule_(RuleNamed(rules, kNodes)) {}

  Result<> Walk(const Graph& graph) {
    const auto marks = std::tuple(constants_.mark(), sizes_.mark(), nodes_.mark());
    for (const Value* initializer : graph.initializers()) WHITTLE_TRY(MergeConstant(*initializer));
    const std::vector<const Node*> nodes(std::from_range,
                                         std::views::transform(graph.nodes(), [](const Node& node) { return &node; }));
    for (const Node* node : nodes) {
      if (node->graph() == nullptr) continue;
      for (const Graph* body : node->bodies()) {
        if (!body->is_sealed()) WHITTLE_TRY(Walk(*body));
      }
      if (node->is_stale()) WHITTLE_TRY(context_.inference.Refresh(*node));
      if (node->is_needed()) WHITTLE_TRY(MergeShapeValue(*node));
      if (node->graph() != nullptr && node->is_needed()) WHITTLE_TRY(MergeNode(*node));
    }
    constants_.Unwind(std::get<0>(marks));
    sizes_.Unwind(std::get<1>(marks));
    nodes_.Unwind(std::get<2>(marks));
    return {};
  }

 private:
  Result<> MergeConstant(const Value& value) {
    if (constants_rule_ == nullptr || value.contents() == nullptr || !value.is_needed() || IsRunningStatistic(value))
      return {};
    auto key = WHITTLE_TRY(FingerprintOf(*value.contents()));
    const Value* first = key ? constants_.Offer(std::move(*key), &value) : &value;
    if (first == &value || first->graph() == nullptr || value.is_pinned() || ReplacingNeedsCopy(value, *first))
      return {};
    if (!WHITTLE_TRY(HaveSameBytes(value.contents()->bytes(), first->contents()->bytes()))) return {};
    Patch patch(context_, value.graph()->return_node());
    patch.Substitute(value, *first);
    return Finish(patch, patch.Done(), *constants_rule_);
  }

  // A shape subgraph that is written differently, or reads another tensor, but gives the same numbers.
  Result<> MergeShapeValue(const Node& node) {
    const Value* value = node.outputs().size() == 1 ? node.output(0) : nullptr;
    if (sizes_rule_ == nullptr || value == nullptr || !ops::IsInShapeSubgraph(node)) return {};
    const Value* first =
        sizes_.Offer({value->dtype(), *value->shape(), value->facts().elements.value_or(Shape())}, value);
    if (first == value || first->graph() == nullptr || ReplacingNeedsCopy(*value, *first)) return {};
    Patch patch(context_, node);
    return Finish(patch, patch.Replace(*first), *sizes_rule_);
  }

  Result<> MergeNode(const Node& node) {
    auto key = nodes_rule_ == nullptr ? std::nullopt : FingerprintOf(node);
    const Node* first = key ? nodes_.Offer(std::move(*key), &node) : &node;
    if (first == &node || first->graph() == nullptr || !context_.inference.IsRemovable(node)) return {};
    if (node.op() == Op::kBatchNormalization && context_.options.keeps_training) return {};
    // The Identity that an output needs would come straight back.
    if (node.op() == Op::kIdentity && ReplacingNeedsCopy(*node.output(0), *first->output(0))) return {};
    Patch patch(context_, node);
    return Finish(patch, patch.Replace(std::vector(std::from_range, first->outputs())), *nodes_rule_);
  }

  Result<> Finish(Patch& patch, const Outcome& outcome, const Rule& rule) {
    WHITTLE_TRY(Commit(patch, outcome, rule));
    return {};
  }

  PassContext& context_;
  const Rule* constants_rule_;
  const Rule* sizes_rule_;
  const Rule* nodes_rule_;
  // An entry may have been erased since, when its last consumer was merged away.
  ScopedMap<std::string, const Value*> constants_;
  ScopedMap<std::tuple<DType, Shape, Shape>, const Value*> sizes_;
  ScopedMap<std::string, const Node*> nodes_;
};

Result<> EliminateCommonSubexpressions(PassContext& context, std::span<const Rule* const> rules) {
  return Cse(context, rules).Walk(context.model.graph());
}

}  // namespace

Pass CsePass() {
  return {.name = "share",
          .description = "Common subexpression elimination (CSE): computes and stores each value once",
          .rules = {{kConstants, "Constants with the same type, shape and bytes become one", Exactness::kBitExact},
                    {kShapeValues, "A shape subgraph that gives the same sizes as an earlier one goes",
                     Exactness::kBitExact},
                    {kNodes, "A node that repeats an earlier one goes, unless it is random or quantizes",
                     Exactness::kBitExact}},
          .run = EliminateCommonSubexpressions};
}

}  // namespace whittle
