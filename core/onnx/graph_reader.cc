#include "core/onnx/graph_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "core/base/dependencies.h"
#include "core/base/text.h"
#include "core/onnx/invalid.h"
#include "core/onnx/protos.h"
#include "core/ops/op_def.h"

namespace whittle {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

// Exporters give these to sizes that have nothing to do with each other.
bool IsPlaceholder(std::string_view name) { return name.empty() || name == "?" || name == "None" || name == "-1"; }

// The serialized fields of a graph that the IR does not model.
std::string ExtrasOf(onnx::GraphProto& proto) {
  auto* modelled = google::protobuf::Arena::Create<onnx::GraphProto>(proto.GetArena());
  const auto swap = [&] {
    proto.mutable_node()->Swap(modelled->mutable_node());
    proto.mutable_initializer()->Swap(modelled->mutable_initializer());
    proto.mutable_sparse_initializer()->Swap(modelled->mutable_sparse_initializer());
    proto.mutable_input()->Swap(modelled->mutable_input());
    proto.mutable_output()->Swap(modelled->mutable_output());
    proto.mutable_value_info()->Swap(modelled->mutable_value_info());
  };
  swap();
  std::string extras = proto.SerializeAsString();
  swap();
  return extras;
}

std::vector<std::string> AnnotatedNames(const onnx::GraphProto& proto) {
  std::vector<std::string> names;
  for (const auto& annotation : proto.quantization_annotation()) {
    names.push_back(annotation.tensor_name());
    for (const auto& parameter : annotation.quant_parameter_tensor_names()) names.push_back(parameter.value());
  }
  return names;
}

// The tensor that a Constant's attribute stands for, or null if it is sparse or malformed.
TensorProto* AsTensor(AttributeProto& attribute) {
  const auto has_form = [&](std::string_view name, AttributeProto::AttributeType type) {
    return attribute.name() == name && attribute.type() == type && attribute.ref_attr_name().empty();
  };
  const auto start = [&](TensorProto::DataType data_type, std::optional<int> length) {
    attribute.mutable_t()->set_data_type(data_type);
    if (length) attribute.mutable_t()->add_dims(*length);
    return attribute.mutable_t();
  };
  if (has_form("value_float", AttributeProto::FLOAT)) {
    start(TensorProto::FLOAT, {})->add_float_data(attribute.f());
  } else if (has_form("value_int", AttributeProto::INT)) {
    start(TensorProto::INT64, {})->add_int64_data(attribute.i());
  } else if (has_form("value_string", AttributeProto::STRING)) {
    start(TensorProto::STRING, {})->add_string_data(attribute.s());
  } else if (has_form("value_floats", AttributeProto::FLOATS)) {
    *start(TensorProto::FLOAT, attribute.floats_size())->mutable_float_data() = attribute.floats();
  } else if (has_form("value_ints", AttributeProto::INTS)) {
    *start(TensorProto::INT64, attribute.ints_size())->mutable_int64_data() = attribute.ints();
  } else if (has_form("value_strings", AttributeProto::STRINGS)) {
    *start(TensorProto::STRING, attribute.strings_size())->mutable_string_data() = attribute.strings();
  } else if (!has_form("value", AttributeProto::TENSOR)) {
    return nullptr;
  }
  return attribute.mutable_t();
}

// Moves a name out of a message, so that it is not kept twice.
template <class Proto>
std::string TakeName(Proto& proto) {
  std::string name = proto.name();
  proto.clear_name();
  return name;
}

Type TypeOf(const Initial& initial) {
  if (const auto* sparse = std::get_if<SparseTensor>(&initial)) {
    return Type::OfTensor(sparse->values.dtype(), ShapeOf(sparse->shape));
  }
  return Type::Of(std::get<Tensor>(initial));
}

// Nothing checks the shapes inside a sequence when it is fed, so they are not believed.
Type TrustedInputType(const Type& declared, SymbolTable& symbols) {
  if (!declared.is_tensor() || declared.shape() == nullptr) return declared.WithoutShapes();
  Shape shape = *declared.shape();
  for (Dim& dim : shape) {
    if (dim.is_unknown()) dim = symbols.Fresh();
  }
  return declared.WithShape(std::move(shape));
}

}  // namespace

GraphReader::GraphReader(const ImportContext& context, GraphReader* outer, bool is_sealed, std::string extras)
    : context_(context), model_(context.model), outer_(outer), graph_(model_.NewGraph(is_sealed, std::move(extras))) {}

Result<const Graph*> GraphReader::ReadMain(onnx::GraphProto& proto, const ImportContext& context) {
  return Read(proto, context, nullptr, false);
}

Result<const Graph*> GraphReader::ReadFunctionBody(onnx::FunctionProto& proto, const ImportContext& context) {
  GraphReader reader(context, nullptr, true, "");
  for (const std::string& name : proto.input())
    WHITTLE_TRY(reader.Define(context.model.AddInput(reader.graph_, name, {})));
  WHITTLE_TRY(reader.ReadNodes(*proto.mutable_node()));
  std::vector<Port> ports;
  for (const std::string& name : proto.output()) ports.push_back({.name = name});
  WHITTLE_TRY(reader.ReadOutputs(std::move(ports)));
  return &reader.graph_;
}

Result<const Graph*> GraphReader::Read(onnx::GraphProto& proto, const ImportContext& context, GraphReader* outer,
                                       bool is_sealed) {
  GraphReader reader(context, outer, is_sealed, ExtrasOf(proto));
  WHITTLE_TRY(reader.ReadInputs(proto));
  WHITTLE_TRY(reader.ReadNodes(*proto.mutable_node()));
  std::vector<Port> ports;
  for (auto& output : *proto.mutable_output()) ports.push_back({TakeName(output), reader.ReadDeclaration(output)});
  WHITTLE_TRY(reader.ReadOutputs(std::move(ports)));
  std::vector<std::string> pinned = AnnotatedNames(proto);
  if (outer == nullptr) pinned.append_range(context.trained);
  reader.ReadAnnotations(proto, pinned);
  return &reader.graph_;
}

Result<> GraphReader::ReadInputs(onnx::GraphProto& proto) {
  std::unordered_set<std::string> constants;
  if (model_.header().lists_initializers_as_inputs() && !graph_.is_sealed()) {
    for (const auto& tensor : proto.initializer()) constants.insert(tensor.name());
  }
  for (auto& input : *proto.mutable_input()) {
    if (constants.contains(input.name())) continue;
    const std::string name = TakeName(input);
    Declaration declaration = ReadDeclaration(input);
    // A body's inputs may change shape from one call to the next, whatever they declare.
    const Type type =
        outer_ == nullptr ? TrustedInputType(declaration.type, model_.symbols()) : declaration.type.WithoutShapes();
    const Value& value = model_.AddInput(graph_, name, type);
    model_.Declare(value, std::move(declaration));
    WHITTLE_TRY(Define(value));
  }
  for (auto& tensor : *proto.mutable_initializer()) {
    const std::string name = TakeName(tensor);
    WHITTLE_TRY(ReadInitializer(name, WHITTLE_TRY(context_.tensors.Read(tensor, name))));
  }
  for (auto& sparse : *proto.mutable_sparse_initializer()) {
    const std::string name = TakeName(*sparse.mutable_values());
    WHITTLE_TRY(ReadInitializer(name, WHITTLE_TRY(context_.tensors.Read(sparse, name))));
  }
  return {};
}

Result<> GraphReader::ReadInitializer(const std::string& name, Initial initial) {
  const auto same_name = names_.find(name);
  if (same_name != names_.end() && same_name->second->role() == Value::Role::kInput &&
      std::holds_alternative<std::monostate>(same_name->second->initial())) {
    model_.SetInitial(*same_name->second, std::move(initial));
    return {};
  }
  const bool is_trained = outer_ == nullptr && context_.trained.contains(name);
  if (const auto* tensor = std::get_if<Tensor>(&initial); tensor != nullptr && !is_trained && !graph_.is_sealed()) {
    const Value& constant = model_.NewConstant(name, *tensor);
    model_.Insert(constant, graph_);
    return Define(constant);
  }
  const Value& variable = model_.AddVariable(graph_, name, TypeOf(initial));
  model_.SetInitial(variable, std::move(initial));
  return Define(variable);
}

// Every output is defined before any input is resolved, since files do not always keep their nodes in order.
Result<> GraphReader::ReadNodes(NodeProtos& protos) {
  first_node_id_ = model_.node_id_limit();
  std::vector<std::tuple<const Node*, onnx::NodeProto*, bool>> nodes;
  for (onnx::NodeProto& proto : protos) {
    // Sharding specifications name the node's values.
    const bool pins_values = proto.device_configurations_size() > 0;
    if (!WHITTLE_TRY(ReadAsConstant(proto))) nodes.emplace_back(WHITTLE_TRY(DeclareNode(proto)), &proto, pins_values);
  }
  for (const auto& [node, proto, pins_values] : nodes) {
    needs_.emplace_back();
    WHITTLE_TRY(CompleteNode(*node, *proto, pins_values));
  }
  const auto order = SortByNeeds(std::exchange(needs_, {}));
  if (!order) {
    return InvalidModel("the graph has a cycle: " + Describe(*std::get<0>(nodes[order.error()])) +
                        " hangs on its own output");
  }
  for (const size_t index : *order) model_.InsertBefore(*std::get<0>(nodes[index]), graph_.return_node());
  return {};
}

Result<bool> GraphReader::ReadAsConstant(onnx::NodeProto& proto) {
  const bool is_constant = proto.op_type() == "Constant" && ShortDomain(proto.domain()).empty() && OpsetOf("") >= 1 &&
                           OpsetOf("") <= ops::kNewestOpset && CalleeOf(proto) == nullptr && proto.input_size() == 0 &&
                           proto.output_size() == 1 && !proto.output(0).empty() && proto.attribute_size() == 1;
  TensorProto* tensor = is_constant && !graph_.is_sealed() ? AsTensor(*proto.mutable_attribute(0)) : nullptr;
  if (tensor == nullptr) return false;
  tensor->clear_name();
  const Value& constant =
      model_.NewConstant(proto.output(0), WHITTLE_TRY(context_.tensors.Read(*tensor, proto.output(0))));
  model_.Insert(constant, graph_);
  WHITTLE_TRY(Define(constant));
  return true;
}

Result<const Node*> GraphReader::DeclareNode(onnx::NodeProto& proto) {
  Operation operation{.op_type = proto.op_type(), .domain = ShortDomain(proto.domain()), .callee = CalleeOf(proto)};
  operation.opset = OpsetOf(operation.domain);
  operation.name = TakeName(proto);
  auto* modelled = google::protobuf::Arena::Create<onnx::NodeProto>(proto.GetArena());
  const auto swap = [&] {
    proto.mutable_input()->Swap(modelled->mutable_input());
    proto.mutable_output()->Swap(modelled->mutable_output());
    proto.mutable_attribute()->Swap(modelled->mutable_attribute());
  };
  proto.clear_op_type();
  proto.clear_domain();
  swap();
  operation.extras = proto.SerializeAsString();
  swap();

  const Node& node = model_.NewNode(std::move(operation));
  for (const std::string& name : proto.output()) {
    const Value* output = model_.AddOutput(node, name.empty() ? std::nullopt : std::optional(name));
    if (output != nullptr) WHITTLE_TRY(Define(*output));
  }
  return &node;
}

Result<> GraphReader::CompleteNode(const Node& node, onnx::NodeProto& proto, bool pins_values) {
  std::vector<const Value*> values;
  for (const std::string& name : proto.input()) {
    if (values.emplace_back(name.empty() ? nullptr : Resolve(name)) == nullptr && !name.empty()) {
      return InvalidModel(fmt::format("{} reads {}, which nothing defines", Describe(node), Quoted(name)));
    }
  }
  model_.SetInputs(node, values);
  for (AttributeProto& attribute : *proto.mutable_attribute()) {
    model_.AddAttribute(node, WHITTLE_TRY(ReadAttribute(attribute, node)));
  }
  if (!graph_.is_sealed()) model_.SetOp(node, ops::Classify(node));
  values.append_range(node.outputs());
  for (const Value* value : values) {
    if (pins_values && value != nullptr) model_.Pin(*value);
  }
  return {};
}

Result<Attribute> GraphReader::ReadAttribute(AttributeProto& proto, const Node& node) {
  Attribute attribute{.name = TakeName(proto), .reference = proto.ref_attr_name()};
  if (proto.ref_attr_name().empty()) attribute.value = WHITTLE_TRY(TakeContent(proto, node));
  if (!std::holds_alternative<std::monostate>(attribute.value)) proto.clear_type();
  WHITTLE_TRY(context_.tensors.Embed(proto));
  attribute.extras = proto.SerializeAsString();
  return attribute;
}

Result<Attribute::Content> GraphReader::TakeContent(AttributeProto& proto, const Node& node) {
  const auto read_body = [&](onnx::GraphProto& body) {
    const bool is_understood = node.operation().is_standard() && ops::IsInTable(node.operation());
    return Read(body, context_, this, graph_.is_sealed() || !is_understood);
  };
  Attribute::Content content;
  // A graph may read outer values, so it is found even under a wrong `type`.
  if (proto.has_g()) {
    content = WHITTLE_TRY(read_body(*proto.mutable_g()));
    proto.clear_g();
  } else if (proto.graphs_size() > 0) {
    auto& bodies = content.emplace<std::vector<const Graph*>>();
    for (onnx::GraphProto& body : *proto.mutable_graphs()) bodies.push_back(WHITTLE_TRY(read_body(body)));
    proto.clear_graphs();
  } else if (proto.type() == AttributeProto::TENSOR && proto.has_t()) {
    content = WHITTLE_TRY(context_.tensors.Read(*proto.mutable_t(), Describe(node)));
    proto.clear_t();
  } else if (proto.type() == AttributeProto::SPARSE_TENSOR && proto.has_sparse_tensor()) {
    content = WHITTLE_TRY(context_.tensors.Read(*proto.mutable_sparse_tensor(), Describe(node)));
    proto.clear_sparse_tensor();
  } else {
    content = TakePlainContent(proto);
  }
  return content;
}

Result<> GraphReader::ReadOutputs(std::vector<Port> ports) {
  std::vector<const Value*> values;
  for (const Port& port : ports) {
    if (values.emplace_back(Resolve(port.name)) == nullptr) {
      return InvalidModel("the graph's output " + Quoted(port.name) + " is a value that nothing defines");
    }
    if (values.back()->graph() == &graph_ && values.back()->producer() != nullptr) {
      model_.Declare(*values.back(), port.declaration);
    }
  }
  model_.SetOutputs(graph_, std::move(ports), values);
  return {};
}

void GraphReader::ReadAnnotations(onnx::GraphProto& proto, const std::vector<std::string>& pinned) {
  for (auto& info : *proto.mutable_value_info()) {
    const auto found = names_.find(TakeName(info));
    if (found != names_.end() && found->second->producer() != nullptr)
      model_.Declare(*found->second, ReadDeclaration(info));
  }
  for (const std::string& name : pinned) {
    if (const Value* value = Resolve(name)) model_.Pin(*value);
  }
}

Declaration GraphReader::ReadDeclaration(onnx::ValueInfoProto& proto) {
  const auto symbol_named = [&](const std::string& name) {
    return IsPlaceholder(name) ? Dim() : model_.symbols().Named(name);
  };
  Declaration declaration{.type = ReadType(proto.type(), symbol_named), .serialized = proto.SerializeAsString()};
  proto.clear_type();
  declaration.notes = proto.SerializeAsString();
  return declaration;
}

Result<> GraphReader::Define(const Value& value) {
  if (names_.emplace(value.name(), &value).second) return {};
  return InvalidModel("the value " + Quoted(value.name()) + " is defined twice");
}

const Value* GraphReader::Resolve(const std::string& name) {
  const auto found = names_.find(name);
  if (found == names_.end()) return outer_ == nullptr ? nullptr : outer_->Resolve(name);
  const Node* producer = found->second->producer();
  if (producer != nullptr && !needs_.empty()) needs_.back().push_back(producer->id() - first_node_id_);
  return found->second;
}

int64_t GraphReader::OpsetOf(const std::string& domain) const {
  const auto found = context_.opsets.find(domain);
  return found == context_.opsets.end() ? 0 : found->second;
}

const Function* GraphReader::CalleeOf(const onnx::NodeProto& proto) const {
  if (context_.functions.empty()) return nullptr;
  const auto found = context_.functions.find({ShortDomain(proto.domain()), proto.op_type(), proto.overload()});
  return found == context_.functions.end() ? nullptr : found->second;
}

}  // namespace whittle
