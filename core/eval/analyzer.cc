#include "core/eval/analyzer.h"

#include <algorithm>

namespace whittle {
namespace {

// Chains of Gather or Unsqueeze can double a rank at each node. Past this, a rank counts as unknown.
constexpr size_t kMostAxes = 64;

// Behind an operator that cannot be inferred, the declared element type and rank are believed. Sizes are not:
// they are what goes stale when someone makes a batch dynamic.
Type Believable(const Type& declared) {
  const Type type = declared.WithoutShapes();
  return declared.shape() == nullptr ? type : type.WithShape(Shape(declared.shape()->size()));
}

}  // namespace

Analyzer::Analyzer(Model& model, const ops::Schemas& schemas, Folder& folder)
    : model_(model), schemas_(schemas), folder_(folder) {}

Result<std::vector<const Node*>> Analyzer::Refresh(const Node& node) {
  model_.MarkFresh(node);
  std::vector<const Value*> changed;
  const ops::OpDef& def = ops::DefOf(node.op());
  if (def.infer_body_inputs != nullptr && node.bodies().size() == 1) {
    const auto inputs = node.bodies().front()->inputs();
    const std::vector<Type> types = def.infer_body_inputs(node);
    for (size_t i = 0; i < std::min(inputs.size(), types.size()); ++i) {
      if (!inputs[i]->type().is_complete() && Learn(*inputs[i], types[i])) changed.push_back(inputs[i]);
    }
  }

  const auto is_constant = [](const Value* output) { return output != nullptr && output->is_constant(); };
  if (std::ranges::none_of(node.outputs(), is_constant)) {
    const ops::Inferred types = Infer(node);
    std::vector<bool> was_learned;
    for (const Value* output : node.outputs()) {
      const size_t slot = was_learned.size();
      was_learned.push_back(output != nullptr &&
                            Learn(*output, types && slot < types->size() ? (*types)[slot] : Type()));
    }
    if (HasConstantInputs(node) && !types) folder_.GiveUp(node, types.error());
    if (HasConstantInputs(node)) WHITTLE_TRY(folder_.Admit(node));
    for (size_t slot = 0; slot < was_learned.size(); ++slot) {
      if (was_learned[slot] || is_constant(node.output(slot))) changed.push_back(node.output(slot));
    }
  }

  std::vector<const Node*> made_stale;
  for (const Value* value : changed) {
    for (const Use& use : value->uses()) {
      model_.MarkStale(use.user());
      made_stale.push_back(&use.user());
    }
  }
  return made_stale;
}

Result<> Analyzer::RefreshAll() {
  // A second sweep is needed only where a body learned the types of its inputs from its owner.
  const std::vector<const Node*> nodes = NodesUnder(model_.graph(), Sealed::kSkip);
  while (std::ranges::any_of(nodes, &Node::is_stale)) {
    for (const Node* node : nodes) {
      if (node->is_stale()) WHITTLE_TRY(Refresh(*node));
    }
  }
  return {};
}

ops::Inferred Analyzer::Infer(const Node& node) const {
  const ops::OpDef& def = ops::DefOf(node.op());
  return def.infer != nullptr ? def.infer(node) : schemas_.Infer(node);
}

// Knowledge only grows: what an inference leaves open keeps its earlier answer, or gets a fresh symbol.
bool Analyzer::Learn(const Value& value, Type type) {
  Facts facts = value.facts();
  const bool is_inferred = type.is_complete();
  if (!is_inferred) {
    const Type fallback = facts.type.is_complete() ? facts.type : Believable(value.declaration().type);
    if (!facts.type.is_complete()) facts.is_declared = fallback.is_complete();
    if (fallback.is_complete()) type = type.shape() == nullptr ? fallback : fallback.WithShape(*type.shape());
  } else {
    facts.is_declared = false;
  }
  const Shape* shape = type.shape() != nullptr ? type.shape() : facts.type.shape();
  const bool keeps_shape = type.is_tensor() && shape != nullptr && shape->size() <= kMostAxes;
  facts.type = type.WithShape(keeps_shape ? std::optional(Sharpen(*shape, facts.type.shape())) : std::nullopt);
  const bool is_new = facts.type != value.type();
  model_.SetFacts(value, std::move(facts));
  return is_new;
}

Shape Analyzer::Sharpen(const Shape& inferred, const Shape* known) {
  Shape shape = inferred;
  for (size_t i = 0; i < shape.size(); ++i) {
    const Dim earlier = known != nullptr && known->size() == shape.size() ? (*known)[i] : Dim();
    if (shape[i].is_unknown() || (earlier.number() && !shape[i].number())) shape[i] = earlier;
    if (shape[i].is_unknown() || shape[i].number().value_or(0) < 0) shape[i] = model_.symbols().Fresh();
  }
  return shape;
}

bool Analyzer::IsRemovable(const Node& node, int depth) {
  constexpr int kDeepestCall = 64;
  if (!std::ranges::all_of(node.bodies(), [&](const Graph* body) { return IsRemovable(*body, depth + 1); }))
    return false;
  const Function* callee = node.operation().callee;
  if (callee == nullptr) return node.op() != Op::kOpaque || schemas_.IsStandard(node);
  if (!removable_functions_.contains(callee)) {
    const bool is_removable = depth < kDeepestCall && IsRemovable(*callee->body, depth + 1);
    removable_functions_[callee] = is_removable;
  }
  return removable_functions_[callee];
}

bool Analyzer::IsRemovable(const Graph& graph, int depth) {
  return std::ranges::all_of(graph.nodes(), [&](const Node& node) { return IsRemovable(node, depth); });
}

}  // namespace whittle
