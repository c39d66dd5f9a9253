#include "core/fold/closed_nodes.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "core/ops/cloner.h"

namespace whittle {
namespace {

class Gatherer {
 public:
  bool Add(const Node& node) {
    // It bounds the recursion, and the cost of asking for each consumer of a long sequence.
    constexpr int kMaxNodes = 256;
    for (size_t slot = 0; slot < node.input_count(); ++slot) {
      if (!MayBeClosed(node.input(slot))) return false;
    }
    if (std::ranges::contains(closed.nodes, &node)) return true;
    if (++started_ > kMaxNodes ||
        !std::ranges::all_of(ValuesReadBy(node), [&](const Value* value) { return Add(value); }))
      return false;
    closed.nodes.push_back(&node);
    return true;
  }

  ClosedNodes closed;

 private:
  static bool MayBeClosed(const Value* value) {
    return value == nullptr || value->is_constant() || (!value->type().is_tensor() && value->producer() != nullptr);
  }

  // Its inputs, and what its bodies capture.
  static std::vector<const Value*> ValuesReadBy(const Node& node) {
    std::vector<const Value*> values = node.inputs();
    for (const Graph* body : node.bodies()) {
      std::vector<const Node*> consumers = NodesUnder(*body, Sealed::kInclude);
      for (const Graph* graph : GraphsUnder(*body, Sealed::kInclude)) consumers.push_back(&graph->return_node());
      for (const Node* consumer : consumers) {
        std::ranges::copy_if(consumer->inputs(), std::back_inserter(values),
                             [&](const Value* value) { return value != nullptr && !body->Encloses(*value->graph()); });
      }
    }
    return values;
  }

  bool Add(const Value* value) {
    if (value == nullptr || !seen_.insert(value).second) return true;
    if (value->is_constant()) closed.constants.push_back(value);
    return value->is_constant() || (MayBeClosed(value) && Add(*value->producer()));
  }

  std::unordered_set<const Value*> seen_;
  int started_ = 0;
};

}  // namespace

std::optional<ClosedNodes> ClosedNodes::EndingIn(const Node& last) {
  Gatherer gatherer;
  return gatherer.Add(last) ? std::optional(std::move(gatherer.closed)) : std::nullopt;
}

std::vector<const Node*> ClosedNodes::AllNodes() const {
  std::vector<const Node*> all = nodes;
  for (const Node* node : nodes) {
    for (const Graph* body : node->bodies()) all.append_range(NodesUnder(*body, Sealed::kInclude));
  }
  return all;
}

std::unique_ptr<Model> ClosedNodes::AsModel(const ops::Schemas& schemas) const {
  // A runtime refuses an opset that it does not know, even if it knows each operator. This one is widely known.
  constexpr int64_t kUsualOpset = 21;
  constexpr int64_t kIrVersion = 10;
  std::map<std::string, int64_t> opsets;
  for (const Node* node : AllNodes()) {
    const std::string& domain = node->operation().domain;
    const int64_t since = schemas.SinceVersion(domain, node->op_type(), node->opset());
    opsets[domain] = std::max({opsets[domain], since, std::min(node->opset(), kUsualOpset)});
  }
  opsets.emplace("", kUsualOpset);
  auto model = std::make_unique<Model>();
  model->header().ir_version = kIrVersion;
  for (const auto& [domain, version] : opsets) model->header().Import(domain, version);
  const Graph& graph = model->NewGraph(/*is_sealed=*/false, "");
  model->SetMainGraph(graph);

  Cloner cloner(*model, "v");
  for (const Value* constant : constants) cloner.Store(*constant, *constant->contents(), graph);
  for (const Node* node : nodes) cloner.CloneNode(*node, graph.return_node());
  std::vector<const Value*> outputs(std::from_range, nodes.back()->outputs());
  std::erase(outputs, nullptr);
  std::vector<Port> ports;
  for (const Value* output : outputs)
    ports.push_back({.name = std::to_string(ports.size()), .declaration = {.type = output->type().WithoutShapes()}});
  model->SetOutputs(graph, std::move(ports), cloner.CopiesOf(outputs));
  return model;
}

}  // namespace whittle
