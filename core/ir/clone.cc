// Model::Clone. Parts are made first and filled afterwards, since they point at each other in circles.

#include <ranges>
#include <unordered_map>

#include "core/ir/model.h"

namespace whittle {

std::unique_ptr<Model> Model::Clone() const {
  auto copy = std::make_unique<Model>();
  copy->header_ = header_;
  copy->symbols_ = symbols_;
  copy->functions_ = functions_;
  copy->estimated_bytes_ = estimated_bytes_;
  copy->graphs_.resize(graphs_.size());
  copy->nodes_.resize(nodes_.size());
  copy->values_.resize(values_.size());
  for (const Graph& graph : graphs_) copy->CopyFrom(graph);
  for (const Value& value : values_) copy->CopyFrom(value);
  for (const Node& node : nodes_) copy->CopyFrom(node);
  copy->main_ = copy->Counterpart(main_);

  std::unordered_map<const Function*, const Function*> callees;
  for (auto&& [original, function] : std::views::zip(functions_, copy->functions_)) {
    function.body = copy->Counterpart(original.body);
    callees[&original] = &function;
  }
  for (Node& node : copy->nodes_) node.operation_.callee = callees[node.operation_.callee];
  return copy;
}

void Model::CopyFrom(const Graph& original) {
  Graph& graph = Edit(original) = original;
  graph.owner_ = Counterpart(original.owner_);
  graph.first_ = Counterpart(original.first_);
  graph.return_ = Counterpart(original.return_);
  for (const Value*& input : graph.inputs_) input = Counterpart(input);
  for (const Value*& initializer : graph.initializers_) initializer = Counterpart(initializer);
}

void Model::CopyFrom(const Value& original) {
  Value& value = Edit(original);
  value.id_ = original.id_;
  value.name_ = original.name_;
  value.role_ = original.role_;
  value.is_pinned_ = original.is_pinned_;
  value.graph_ = Counterpart(original.graph_);
  value.producer_ = Counterpart(original.producer_);
  value.facts_ = original.facts_;
  if (original.declaration_) Declare(value, *original.declaration_);
  if (original.initial_) SetInitial(value, *original.initial_);
}

// One that was erased, or never inserted, keeps only its id.
void Model::CopyFrom(const Node& original) {
  Node& node = Edit(original);
  node.id_ = original.id_;
  if (original.graph_ == nullptr) return;
  node = original;
  node.graph_ = Counterpart(original.graph_);
  node.previous_ = Counterpart(original.previous_);
  node.next_ = Counterpart(original.next_);
  for (const Value*& output : node.outputs_) output = Counterpart(output);
  for (Use& use : node.inputs_) {
    use.value_ = Counterpart(use.value_);
    use.user_ = &node;
    Link(use);
  }
  for (Attribute& attribute : node.operation_.attributes) {
    if (auto* body = std::get_if<const Graph*>(&attribute.value)) *body = Counterpart(*body);
    if (auto* bodies = std::get_if<std::vector<const Graph*>>(&attribute.value)) {
      for (const Graph*& each : *bodies) each = Counterpart(each);
    }
  }
}

}  // namespace whittle
