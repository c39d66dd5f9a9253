#include "core/ops/cloner.h"

#include <algorithm>

#include "core/ir/values.h"
#include "core/ops/calls.h"
#include "core/ops/op_def.h"

namespace whittle {
namespace {

// The sizes that a function's bodies declare hold for no caller in particular.
Declaration WithoutShapes(const Declaration& declaration) {
  const Shape* shape = declaration.type.shape();
  const auto rank = shape == nullptr ? std::nullopt : std::optional(Shape(shape->size()));
  return {.type = declaration.type.is_tensor() ? declaration.type.WithShape(rank) : declaration.type.WithoutShapes(),
          .notes = declaration.notes};
}

}  // namespace

Cloner::Cloner(Model& model, std::string prefix, const Node* call)
    : model_(model), prefix_(std::move(prefix)), call_(call) {}

std::vector<const Value*> Cloner::Clone(const Graph& body, const std::vector<const Value*>& arguments,
                                        const Node& position) {
  for (size_t i = 0; i < body.inputs().size(); ++i)
    copies_[body.inputs()[i]] = i < arguments.size() ? arguments[i] : nullptr;
  return CloneContents(body, position);
}

std::vector<const Value*> Cloner::CloneContents(const Graph& body, const Node& position) {
  for (const Value* initializer : body.initializers())
    Store(*initializer, *StoredTensor(*initializer), *position.graph());
  for (const Node& node : body.nodes()) CloneNode(node, position);
  return CopiesOf(body.return_node().inputs());
}

void Cloner::CloneNode(const Node& node, const Node& position) {
  Operation operation = node.operation();
  operation.op = Op::kOpaque;
  if (!operation.name.empty()) operation.name.insert(0, prefix_);
  if (operation.opset > 0) model_.header().Import(operation.domain, operation.opset);
  operation.opset = model_.header().OpsetOf(operation.domain);
  if (call_ != nullptr) operation.attributes = ops::BoundAttributes(node, *call_);
  for (Attribute& attribute : operation.attributes) {
    if (const auto* body = std::get_if<const Graph*>(&attribute.value)) attribute.value = &CloneBody(**body);
  }
  if (const auto tensor = ops::ConstantOf(operation); tensor && node.output(0) != nullptr && node.outputs().size() == 1)
    return Store(*node.output(0), *tensor, *position.graph());

  const Node& copy = model_.NewNode(std::move(operation));
  std::vector<const Value*> inputs = CopiesOf(node.inputs());
  while (!inputs.empty() && inputs.back() == nullptr && node.input(inputs.size() - 1) != nullptr) inputs.pop_back();
  model_.SetInputs(copy, inputs);
  for (const Value* output : node.outputs()) {
    const Value* made =
        model_.AddOutput(copy, output == nullptr ? std::nullopt : std::optional(prefix_ + output->name()));
    if (output == nullptr) continue;
    copies_[output] = new_values_.emplace_back(made);
    if (output->declaration().type.is_complete()) model_.Declare(*made, {output->declaration().type.WithoutShapes()});
  }
  model_.SetOp(copy, ops::Classify(copy));
  model_.InsertBefore(*new_nodes_.emplace_back(&copy), position);
}

const Graph& Cloner::CloneBody(const Graph& body) {
  const Graph& copy = model_.NewGraph(false, body.extras());
  for (const Value* input : body.inputs()) {
    copies_[input] = &model_.AddInput(copy, prefix_ + input->name(), input->declaration().type.WithoutShapes());
    model_.Declare(*copies_[input], WithoutShapes(input->declaration()));
  }
  const std::vector<const Value*> outputs = CloneContents(body, copy.return_node());
  std::vector<Port> ports;
  for (const Port& port : body.ports()) ports.push_back({prefix_ + port.name, WithoutShapes(port.declaration)});
  model_.SetOutputs(copy, std::move(ports), outputs);
  return copy;
}

void Cloner::Store(const Value& original, const Tensor& tensor, const Graph& graph) {
  copies_[&original] = new_values_.emplace_back(&model_.NewConstant(prefix_ + original.name(), tensor));
  model_.Insert(*copies_[&original], graph);
}

// A value from outside the body stands for itself.
std::vector<const Value*> Cloner::CopiesOf(std::vector<const Value*> values) const {
  for (const Value*& value : values) {
    if (const auto copy = copies_.find(value); copy != copies_.end()) value = copy->second;
  }
  return values;
}

int64_t EstimateCopyBytes(const Model& model, const Graph& body, size_t prefix_length) {
  // The estimate of a node leaves out the names of its inputs.
  constexpr size_t kUsualName = 16;
  int64_t bytes = 0;
  for (const Node* node : NodesUnder(body, Sealed::kInclude)) {
    const size_t names = node->input_count() + node->outputs().size() + 1;
    bytes += Model::EstimateBytes(*node) + static_cast<int64_t>(names * (prefix_length + kUsualName));
  }
  for (const Graph* graph : GraphsUnder(body, Sealed::kInclude)) {
    for (const Value* initializer : graph->initializers()) bytes += model.EstimateBytes(*initializer);
  }
  return bytes;
}

bool CanBeCloned(const Graph& body) {
  const auto is_plain_node = [](const Node* node) {
    const Operation& operation = node->operation();
    const auto is_list = [](const Attribute& one) {
      return std::holds_alternative<std::vector<const Graph*>>(one.value);
    };
    return (node->bodies().empty() || ops::IsInTable(operation)) &&
           std::ranges::none_of(operation.attributes, is_list) && !node->has_pinned_output();
  };
  const auto is_plain_graph = [](const Graph* graph) {
    const auto is_special = [](const Value* input) {
      return input->is_pinned() || !std::holds_alternative<std::monostate>(input->initial());
    };
    const auto is_dense = [](const Value* value) { return StoredTensor(*value) != nullptr && !value->is_pinned(); };
    return std::ranges::none_of(graph->inputs(), is_special) && std::ranges::all_of(graph->initializers(), is_dense);
  };
  return std::ranges::all_of(NodesUnder(body, Sealed::kInclude), is_plain_node) &&
         std::ranges::all_of(GraphsUnder(body, Sealed::kInclude), is_plain_graph);
}

}  // namespace whittle
