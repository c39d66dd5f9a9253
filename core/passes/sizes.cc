// Writes all of a model's shape code anew from what it computes, and keeps the result if it is better.

#include <algorithm>

#include "core/ops/elements.h"
#include "core/passes/pass.h"
#include "core/passes/size_builder.h"
#include "core/rewrite/committer.h"

namespace whittle {
namespace {

class Rebuilder {
 public:
  explicit Rebuilder(Workspace& workspace)
      : patch_(workspace, workspace.model.graph().return_node()),
        builder_(patch_),
        depth_(workspace.model.value_id_limit()) {}

  Patch& patch() { return patch_; }

  void Walk(const Graph& graph) {
    const SizeBuilder::Mark mark = builder_.mark();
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
        if (ops::IsShapeCode(node) && IsFrontier(*output)) Rebuild(*output);
      }
    }
    builder_.Unwind(mark);
  }

  // Fewer nodes, or as many that read earlier tensors, and so leave later ones free to be rewritten.
  bool IsBetter() const { return Cost(patch_.new_nodes()) < Cost(patch_.FindCasualties().nodes); }

 private:
  static bool IsFrontier(const Value& value) {
    return std::ranges::any_of(value.uses(), [](const Use& use) { return !ops::IsShapeCode(use.user()); });
  }

  void Rebuild(const Value& value) {
    const Shape sizes = value.facts().elements.value_or(Shape());
    const auto can_build = [&](const Dim& size) { return builder_.CanBuild(size); };
    if (value.dtype() == DType::kBool || value.shape()->size() > 1 || value.is_pinned() ||
        !std::ranges::all_of(sizes, can_build))
      return;
    patch_.MoveTo(*value.producer());
    const Value* built = value.shape()->empty() ? &builder_.Scalar(sizes.front()) : &builder_.Vector(sizes);
    if (value.dtype() != DType::kInt64)
      built = &patch_.Emit(Op::kCast, {built}, {{.name = "to", .value = static_cast<int64_t>(value.dtype())}});
    patch_.Substitute(value, *built);
  }

  std::pair<size_t, size_t> Cost(const std::vector<const Node*>& nodes) const {
    size_t lateness = 0;
    for (const Node* node : nodes) {
      if (node->op() == Op::kShape || node->op() == Op::kSize) lateness += depth_[node->input(0)->id()];
    }
    return {nodes.size(), lateness};
  }

  Patch patch_;
  SizeBuilder builder_;
  std::vector<size_t> depth_;  // By value id: how many nodes come before it.
  size_t nodes_seen_ = 0;
};

Result<> RebuildShapes(Workspace& workspace, std::span<const Rule* const> rules, Tally& tally) {
  WHITTLE_TRY(workspace.analyzer.RefreshAll());
  Rebuilder rebuilder(workspace);
  rebuilder.Walk(workspace.model.graph());
  if (rebuilder.IsBetter()) WHITTLE_TRY(Commit(rebuilder.patch(), rebuilder.patch().Done(), *rules.front(), tally));
  return {};
}

}  // namespace

Pass SizesPass() {
  return {.name = "sizes",
          .description = "Computes each dynamic size once, from the earliest tensor that has it",
          .rules = {{.name = "rebuild-shape-code",
                     .description = "All shape code is written anew, if that takes fewer nodes"}},
          .run = RebuildShapes};
}

}  // namespace whittle
