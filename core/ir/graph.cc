#include "core/ir/graph.h"

#include <algorithm>

#include "core/base/text.h"

namespace whittle {
namespace {

std::vector<const Graph*> BodiesOf(const Node& node, Sealed sealed) {
  std::vector<const Graph*> bodies = node.bodies();
  if (sealed == Sealed::kSkip) std::erase_if(bodies, [](const Graph* body) { return body->is_sealed(); });
  return bodies;
}

// These two recurse on the nesting of graphs, which import bounds.
void CollectNodes(const Graph& graph, Sealed sealed, std::vector<const Node*>& nodes) {
  for (const Node& node : graph.nodes()) {
    for (const Graph* body : BodiesOf(node, sealed)) CollectNodes(*body, sealed, nodes);
    nodes.push_back(&node);
  }
}

void CollectGraphs(const Graph& graph, Sealed sealed, std::vector<const Graph*>& graphs) {
  graphs.push_back(&graph);
  for (const Node& node : graph.nodes()) {
    for (const Graph* body : BodiesOf(node, sealed)) CollectGraphs(*body, sealed, graphs);
  }
}

}  // namespace

size_t Use::slot() const { return this - user_->inputs_.data(); }

const Declaration& Value::declaration() const {
  static const Declaration kNone;
  return declaration_ ? *declaration_ : kNone;
}

const Initial& Value::initial() const {
  static const Initial kNone;
  return initial_ ? *initial_ : kNone;
}

std::vector<const Value*> Node::inputs() const {
  std::vector<const Value*> values;
  values.reserve(inputs_.size());
  for (const Use& use : inputs_) values.push_back(use.value_);
  return values;
}

bool Node::has_pinned_output() const {
  return std::ranges::any_of(outputs_, [](const Value* output) { return output != nullptr && output->is_pinned(); });
}

bool Node::is_needed() const {
  return std::ranges::any_of(outputs_, [](const Value* value) { return value != nullptr && value->is_needed(); });
}

const Attribute* Node::FindAttribute(std::string_view name) const {
  const auto found = std::ranges::find(operation_.attributes, name, &Attribute::name);
  return found == operation_.attributes.end() ? nullptr : &*found;
}

std::vector<const Graph*> Node::bodies() const {
  std::vector<const Graph*> bodies;
  for (const Attribute& attribute : operation_.attributes) {
    if (const auto* one = std::get_if<const Graph*>(&attribute.value)) bodies.push_back(*one);
    if (const auto* many = std::get_if<std::vector<const Graph*>>(&attribute.value)) bodies.append_range(*many);
  }
  return bodies;
}

std::vector<const Value*> Graph::initializers() const {
  std::vector<const Value*> present = initializers_;
  std::erase_if(present, [&](const Value* value) { return value->graph() != this; });
  return present;
}

bool Graph::Encloses(const Graph& other) const {
  const Graph* graph = &other;
  while (graph != nullptr && graph != this) graph = graph->owner_ == nullptr ? nullptr : graph->owner_->graph();
  return graph == this;
}

const Graph& CommonGraph(const Graph& first, const Graph& second) {
  const Graph* common = &first;
  while (!common->Encloses(second)) common = common->owner()->graph();
  return *common;
}

std::vector<const Node*> NodesUnder(const Graph& graph, Sealed sealed) {
  std::vector<const Node*> nodes;
  CollectNodes(graph, sealed, nodes);
  return nodes;
}

std::vector<const Graph*> GraphsUnder(const Graph& graph, Sealed sealed) {
  std::vector<const Graph*> graphs;
  CollectGraphs(graph, sealed, graphs);
  return graphs;
}

std::string Describe(const Node& node) {
  // The root of a rewrite that has no one node to start from.
  if (node.op() == Op::kReturn) return "the end of the graph";
  const std::string op_type = Printable(node.op_type());
  if (!node.operation().name.empty()) return op_type + " " + Quoted(node.operation().name);
  return node.output(0) == nullptr ? op_type : op_type + " of " + Quoted(node.output(0)->name());
}

}  // namespace whittle
