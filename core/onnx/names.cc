#include "core/onnx/names.h"

#include <algorithm>

#include "core/ir/outputs.h"

namespace whittle {
namespace {

std::vector<const Value*> LocalValues(const Graph& graph) {
  std::vector<const Value*> values = graph.initializers();
  for (const Node& node : graph.nodes()) values.append_range(node.outputs());
  std::erase(values, nullptr);
  return values;
}

bool IsStoredConstant(const Value* value) {
  return value != nullptr && value->role() == Value::Role::kConstant && !value->graph()->is_sealed() &&
         !value->is_pinned();
}

}  // namespace

Names::Names(const Model& model) : opset_(model.header().OpsetOf("")), of_value_(model.value_id_limit()) {
  NameScope(model.graph());
  for (const Function& function : model.functions()) NameScope(*function.body);
}

// A body's names differ from all those around it. Sibling bodies may repeat each other's, but for those of
// constants: ONNX Runtime's float16 converter keeps all initializers in one table.
void Names::NameScope(const Graph& graph) {
  std::vector<std::string> claimed;
  NameInterface(graph, claimed);
  std::vector<const Value*> values = LocalValues(graph);
  std::ranges::stable_partition(values, &Value::is_pinned);
  // Free labels go first, so that no made-up name takes one.
  for (const bool may_rename : {false, true}) {
    for (const Value* value : values) {
      std::string& name = of_value_[value->id()];
      if (name.empty() && (may_rename || IsFree(value->name(), value))) name = Claim(value->name(), value, claimed);
    }
  }
  for (const Node& node : graph.nodes()) {
    for (const Graph* body : node.bodies()) NameScope(*body);
  }
  for (const std::string& name : claimed) {
    if (--in_scope_[name] == 0) in_scope_.erase(name);
  }
}

void Names::NameInterface(const Graph& graph, std::vector<std::string>& claimed) {
  // An unknown operator may find its body's inputs and outputs by name, so those hide outer names as they did.
  const auto claim = [&](const std::string& name, const Value* value) {
    if (!graph.is_sealed() || HidesCapturedValue(graph, name)) return Claim(name, value, claimed);
    ++in_scope_[name];
    return claimed.emplace_back(name);
  };
  for (const Value* input : graph.inputs()) of_value_[input->id()] = claim(input->name(), input);

  const std::vector<bool> needs_copy = OutputsNeedingCopies(graph, opset_);
  std::vector<std::string>& outputs = of_outputs_[&graph];
  // A graph may list one output twice.
  std::unordered_map<std::string_view, std::string> granted;
  for (size_t slot = 0; slot < needs_copy.size(); ++slot) {
    const std::string& wanted = graph.ports()[slot].name;
    const Value* value = needs_copy[slot] ? nullptr : graph.return_node().input(slot);
    std::string& name = value == nullptr ? granted[wanted] : of_value_[value->id()];
    if (name.empty()) name = claim(wanted, value);
    outputs.push_back(name);
  }
}

bool Names::IsFree(const std::string& name, const Value* value) const {
  return !name.empty() && !in_scope_.contains(name) && !(IsStoredConstant(value) && of_constants_.contains(name));
}

std::string Names::Claim(const std::string& wanted, const Value* value, std::vector<std::string>& claimed) {
  std::string name = wanted;
  while (!IsFree(name, value)) name = wanted + "_" + std::to_string(++last_suffix_[wanted]);
  in_scope_.emplace(name, 1);
  if (IsStoredConstant(value) && value->graph()->owner() != nullptr) of_constants_.insert(name);
  return claimed.emplace_back(std::move(name));
}

bool Names::HidesCapturedValue(const Graph& body, const std::string& name) const {
  if (!in_scope_.contains(name)) return false;
  std::vector<const Node*> readers = NodesUnder(body, Sealed::kInclude);
  for (const Graph* graph : GraphsUnder(body, Sealed::kInclude)) readers.push_back(&graph->return_node());
  return std::ranges::any_of(readers, [&](const Node* reader) {
    return std::ranges::any_of(reader->inputs(), [&](const Value* input) {
      return input != nullptr && !body.Encloses(*input->graph()) && Of(*input) == name;
    });
  });
}

}  // namespace whittle
