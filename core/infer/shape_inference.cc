#include "core/infer/shape_inference.h"

#include <algorithm>

#include "core/base/cancellation.h"
#include "core/base/text.h"
#include "core/ops/calls.h"
#include "core/ops/elements.h"

namespace whittle {
namespace {

// Chains of Gather or Unsqueeze can double a rank at each node. Past this, a rank counts as unknown.
constexpr size_t kMaxAxes = 64;

}  // namespace

ShapeInference::ShapeInference(Model& model, const ops::Schemas& schemas, ConstantFolder& folder,
                               std::stop_token stop_token)
    : model_(model), schemas_(schemas), folder_(folder), stop_token_(std::move(stop_token)) {}

Result<std::vector<const Node*>> ShapeInference::Refresh(const Node& node) {
  // A rule goes on to read the types of what it has emitted, so a patch's nodes always get theirs.
  if (node.graph() != nullptr) WHITTLE_TRY(CheckNotCancelled(stop_token_));
  model_.MarkFresh(node);
  std::vector<const Value*> changed = RefreshBodyInputs(node);
  const auto is_constant = [](const Value* output) { return output != nullptr && output->is_constant(); };
  if (std::ranges::none_of(node.outputs(), is_constant)) changed.append_range(WHITTLE_TRY(RefreshOutputs(node)));
  std::vector<const Node*> made_stale;
  for (const Value* value : changed) {
    for (const Use& use : value->uses()) {
      model_.MarkStale(use.user());
      made_stale.push_back(&use.user());
    }
  }
  return made_stale;
}

std::vector<const Value*> ShapeInference::RefreshBodyInputs(const Node& node) {
  const auto infer = ops::DefOf(node.op()).infer_body_inputs;
  if (infer == nullptr || node.bodies().size() != 1) return {};
  const auto inputs = node.bodies().front()->inputs();
  const std::vector<Type> types = infer(node);
  std::vector<const Value*> changed;
  for (size_t i = 0; i < std::min(inputs.size(), types.size()); ++i) {
    if (Learn(*inputs[i], types[i])) changed.push_back(inputs[i]);
  }
  return changed;
}

Result<std::vector<const Value*>> ShapeInference::RefreshOutputs(const Node& node) {
  const bool is_shader_call = node.operation().callee != nullptr && node.operation().domain == ops::kShaderDomain;
  const ops::Inferred types = is_shader_call ? WHITTLE_TRY(InferThroughBody(node)) : Infer(node);
  NoteOutcome(node, types);
  const auto outputs = node.outputs();
  std::vector<const Value*> changed;
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const Type type = types && slot < types->size() ? (*types)[slot] : Type();
    if (outputs[slot] != nullptr && Learn(*outputs[slot], type)) changed.push_back(outputs[slot]);
  }
  if (HasConstantInputs(node)) {
    if (!types) folder_.GiveUp(node, types.error());
    WHITTLE_TRY(folder_.Admit(node));
  }
  const auto is_constant = [](const Value* output) { return output != nullptr && output->is_constant(); };
  std::ranges::copy_if(outputs, std::back_inserter(changed), is_constant);
  if (!types || std::ranges::any_of(outputs, is_constant)) return changed;

  const std::vector<std::optional<Shape>> elements = ops::InferElements(node);
  for (size_t slot = 0; slot < elements.size(); ++slot) {
    const std::optional<Shape>& each = elements[slot];
    if (each && LearnElements(*outputs[slot], *each)) changed.push_back(outputs[slot]);
  }
  return changed;
}

// Only the main graph's nodes are sure to run, so only they tell anything of every run.
void ShapeInference::NoteOutcome(const Node& node, const ops::Inferred& types) {
  if (!types && node.graph() != &model_.graph()) mismatches_.push_back(&node);
  if (node.graph() != &model_.graph()) return;
  if (!types && first_fault_.empty()) first_fault_ = Describe(node) + ": " + Printable(types.error());
  const auto equalities = ops::DefOf(node.op()).equalities;
  if (!types || equalities == nullptr) return;
  for (const auto& [a, b] : equalities(node)) has_new_equalities_ |= model_.symbols().Equate(a, b);
}

bool ShapeInference::HasShapeMismatch() const {
  return std::ranges::any_of(mismatches_, [](const Node* node) { return node->graph() != nullptr; });
}

bool ShapeInference::ApplyEqualities() {
  if (!std::exchange(has_new_equalities_, false)) return false;
  for (const Value* input : model_.graph().inputs()) Learn(*input, input->type());
  for (const Node* node : NodesUnder(model_.graph(), Sealed::kSkip)) model_.MarkStale(*node);
  return true;
}

Result<> ShapeInference::RefreshAll() {
  // A second sweep is needed only where a body learned the types of its inputs from its owner.
  const std::vector<const Node*> nodes = NodesUnder(model_.graph(), Sealed::kSkip);
  while (std::ranges::any_of(nodes, &Node::is_stale)) {
    for (const Node* node : nodes) {
      if (node->is_stale()) WHITTLE_TRY(Refresh(*node));
    }
  }
  return {};
}

ops::Inferred ShapeInference::Infer(const Node& node) const {
  const ops::OpDef& def = ops::DefOf(node.op());
  return def.infer != nullptr ? def.infer(node) : schemas_.Infer(node);
}

// Follows a short function with stand-ins for its nodes, which never join a graph.
Result<std::vector<Type>> ShapeInference::InferThroughBody(const Node& call) {
  constexpr ptrdiff_t kMaxNodes = 8;
  const Graph& body = *call.operation().callee->body;
  if (std::ranges::distance(body.nodes()) > kMaxNodes) return {};
  std::unordered_map<const Value*, const Value*> stand_ins;
  for (size_t slot = 0; slot < body.inputs().size(); ++slot) stand_ins[body.inputs()[slot]] = call.input(slot);
  for (const Node& node : body.nodes()) {
    if (!node.operation().is_standard() || !node.bodies().empty()) return {};
    Operation operation = node.operation();
    operation.attributes = ops::BoundAttributes(node, call);
    if (auto tensor = ops::ConstantOf(operation); tensor && node.output(0) != nullptr) {
      stand_ins[node.output(0)] = &model_.NewConstant("", std::move(*tensor));
      continue;
    }
    const Node& stand_in = model_.NewNode(std::move(operation));
    std::vector<const Value*> inputs = node.inputs();
    for (const Value*& input : inputs) input = stand_ins[input];
    model_.SetInputs(stand_in, inputs);
    for (const Value* output : node.outputs()) {
      const Value* made = model_.AddOutput(stand_in, "");
      if (output != nullptr) stand_ins[output] = made;
    }
    model_.SetOp(stand_in, ops::Classify(stand_in));
    WHITTLE_TRY(Refresh(stand_in));
  }
  std::vector<Type> types;
  for (const Value* output : body.return_node().inputs())
    types.push_back(stand_ins[output] == nullptr ? Type() : stand_ins[output]->type());
  return types;
}

// Knowledge only grows: what an inference leaves open keeps its earlier answer, or gets a fresh symbol.
bool ShapeInference::Learn(const Value& value, Type type) {
  Facts facts = value.facts();
  const bool is_inferred = type.is_complete();
  if (!is_inferred) {
    // Declared shapes go stale, so behind an operator that cannot be inferred only element types are believed.
    const Type fallback = facts.type.is_complete() ? facts.type : value.declaration().type.WithoutShapes();
    if (!facts.type.is_complete()) facts.is_declared = fallback.is_complete();
    if (fallback.is_complete()) type = type.shape() == nullptr ? fallback : fallback.WithShape(*type.shape());
  } else {
    facts.is_declared = false;
  }
  const Shape* shape = type.shape() != nullptr ? type.shape() : facts.type.shape();
  const bool keeps_shape = type.is_tensor() && shape != nullptr && shape->size() <= kMaxAxes;
  facts.type = type.WithShape(keeps_shape ? std::optional(Sharpen(*shape, facts.type.shape())) : std::nullopt);
  const bool is_new = facts.type != value.type();
  model_.SetFacts(value, std::move(facts));
  return is_new;
}

bool ShapeInference::LearnElements(const Value& value, Shape elements) {
  const std::optional<Shape>& known = value.facts().elements;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (elements[i].is_unknown() && known && known->size() == elements.size()) elements[i] = (*known)[i];
    elements[i] = model_.symbols().Resolve(elements[i]);
  }
  if (known == elements || (!elements.empty() && std::ranges::all_of(elements, &Dim::is_unknown))) return false;
  Facts facts = value.facts();
  facts.elements = std::move(elements);
  model_.SetFacts(value, std::move(facts));
  return true;
}

Shape ShapeInference::Sharpen(const Shape& inferred, const Shape* known) {
  Shape shape = inferred;
  for (size_t i = 0; i < shape.size(); ++i) {
    const Dim earlier = known != nullptr && known->size() == shape.size() ? (*known)[i] : Dim();
    if (shape[i].is_unknown() || (earlier.number() && !shape[i].number())) shape[i] = earlier;
    shape[i] = model_.symbols().Resolve(shape[i]);
    if (shape[i].number().value_or(0) < 0) shape[i] = earlier;
    if (shape[i].is_unknown()) shape[i] = model_.symbols().Fresh();
  }
  return shape;
}

bool ShapeInference::IsRemovable(const Node& node, int depth) {
  constexpr int kMaxCallDepth = 64;
  if (!std::ranges::all_of(node.bodies(), [&](const Graph* body) { return IsRemovable(*body, depth + 1); }))
    return false;
  const Function* callee = node.operation().callee;
  if (callee == nullptr) return node.op() != Op::kOpaque || schemas_.IsStandard(node);
  if (!removable_functions_.contains(callee->body)) {
    const bool is_removable = depth < kMaxCallDepth && IsRemovable(*callee->body, depth + 1);
    removable_functions_[callee->body] = is_removable;
  }
  return removable_functions_[callee->body];
}

bool ShapeInference::IsRemovable(const Graph& graph, int depth) {
  return std::ranges::all_of(graph.nodes(), [&](const Node& node) { return IsRemovable(node, depth); });
}

}  // namespace whittle
