// Writes all of a model's shape subgraphs anew from what they compute, and keeps the result if it is better.

#include <algorithm>

#include "core/ops/elements.h"
#include "core/passes/shape_builder.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/committer.h"
#include "core/rewrite/pass.h"
#include "core/rewrite/position_lengths.h"

namespace whittle {
namespace {

class Rebuilder {
 public:
  explicit Rebuilder(PassContext& context)
      : patch_(context, context.model.graph().return_node()),
        builder_(patch_),
        depth_(context.model.value_id_limit()) {}

  Patch& patch() { return patch_; }

  void Walk(const Graph& graph) {
    const ShapeBuilder::Mark mark = builder_.mark();
    for (const Value* input : graph.inputs()) builder_.Offer(*input);
    for (const Node& node : graph.nodes()) {
      for (const Graph* body : node.bodies()) {
        if (!body->is_sealed()) Walk(*body);
      }
      ++nodes_seen_;
      for (const Value* output : node.outputs()) {
        if (output == nullptr) continue;
        depth_[output->id()] = nodes_seen_;
        builder_.Offer(*output);
        if (ops::IsInShapeSubgraph(node) && IsFrontier(*output)) Rebuild(*output);
      }
    }
    builder_.Unwind(mark);
  }

  // Fewer nodes, or as many that read earlier tensors, and so leave later ones free to be rewritten.
  bool IsBetter() const { return Cost(patch_.new_nodes()) < Cost(patch_.FindDeadCode().nodes); }

 private:
  static bool IsFrontier(const Value& value) {
    return std::ranges::any_of(value.uses(), [](const Use& use) { return !ops::IsInShapeSubgraph(use.user()); });
  }

  void Rebuild(const Value& value) {
    const Shape sizes = value.facts().elements.value_or(Shape());
    const auto can_build = [&](const Dim& size) { return builder_.CanBuild(size); };
    if (value.dtype() == DType::kBool || value.shape()->size() > 1 || value.is_pinned() || IsLengthOfPositions(value) ||
        !std::ranges::all_of(sizes, can_build))
      return;
    patch_.MoveTo(*value.producer());
    const Value* built = value.shape()->empty() ? &builder_.Scalar(sizes.front()) : &builder_.Vector(sizes);
    patch_.Substitute(value, EmitCast(patch_, *built, value.dtype()));
  }

  std::pair<size_t, size_t> Cost(const std::vector<const Node*>& nodes) const {
    size_t lateness = 0;
    for (const Node* node : nodes) {
      if (node->op() == Op::kShape || node->op() == Op::kSize) lateness += depth_[node->input(0)->id()];
    }
    return {nodes.size(), lateness};
  }

  Patch patch_;
  ShapeBuilder builder_;
  std::vector<size_t> depth_;  // By value id: how many nodes come before it.
  size_t nodes_seen_ = 0;
};

Result<> RebuildShapes(PassContext& context, std::span<const Rule* const> rules) {
  WHITTLE_TRY(context.inference.RefreshAll());
  Rebuilder rebuilder(context);
  rebuilder.Walk(context.model.graph());
  if (rebuilder.IsBetter()) WHITTLE_TRY(Commit(rebuilder.patch(), rebuilder.patch().Done(), *rules.front()));
  return {};
}

}  // namespace

Pass ShapeSubgraphsPass() {
  return {.name = "sizes",
          .description = "Computes each dynamic size once, from the earliest tensor that has it",
          .rules = {{"rebuild-shape-code", "All shape subgraphs are written anew, if that takes fewer nodes",
                     Exactness::kBitExact}},
          .run = RebuildShapes};
}

}  // namespace whittle
