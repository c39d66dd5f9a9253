#include "core/runtime/program/downgrades.h"

#include <onnx/defs/function.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <optional>

namespace whittle::runtime {
namespace {

using Opsets = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;

// No operator has changed its meaning since the first: core/opset/upgrades.cc lists no later step.
constexpr int64_t kSettledOpset = 21;
constexpr int64_t kNewestOpsetOfRuntime = 25;
constexpr const char* kBodiesDomain = "whittle.bodies";

// False if there was nothing to lower.
bool Lower(Opsets& opsets, int64_t version) {
  const auto standard = std::ranges::find(opsets, "", &onnx::OperatorSetIdProto::domain);
  if (standard == opsets.end() || standard->version() <= version) return false;
  standard->set_version(version);
  return true;
}

std::vector<onnx::TypeProto> InputTypes(const onnx::GraphProto& graph, const onnx::NodeProto& node) {
  std::vector<onnx::TypeProto> types;
  for (const std::string& name : node.input()) {
    onnx::TypeProto& type = types.emplace_back();
    const auto tensor = std::ranges::find(graph.initializer(), name, &onnx::TensorProto::name);
    if (tensor == graph.initializer().end()) continue;
    type.mutable_tensor_type()->set_elem_type(tensor->data_type());
    onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
    for (const int64_t size : tensor->dims()) shape.add_dim()->set_dim_value(size);
  }
  return types;
}

std::optional<onnx::FunctionProto> BodyOf(const onnx::ModelProto& model, const onnx::NodeProto& node) {
  const auto opset = std::ranges::find(model.opset_import(), node.domain(), &onnx::OperatorSetIdProto::domain);
  const onnx::OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(opset->version()), node.domain());
  if (schema == nullptr) return std::nullopt;
  onnx::FunctionProto body;
  if (schema->HasContextDependentFunction()) {
    const onnx::FunctionBodyBuildContextImpl context(node, InputTypes(model.graph(), node));
    if (!schema->BuildContextDependentFunction(context, body)) return std::nullopt;
  } else if (schema->HasFunction()) {
    body = *schema->GetFunction();
  } else {
    return std::nullopt;
  }
  for (const auto& [name, attribute] : schema->attributes()) {
    if (!attribute.default_value.has_name()) continue;
    body.mutable_attribute()->erase(std::ranges::remove(*body.mutable_attribute(), name).begin(),
                                    body.attribute().end());
    *body.add_attribute_proto() = attribute.default_value;
  }
  return body;
}

// The last node becomes a call of its own body.
bool CallBody(onnx::ModelProto& model) {
  if (model.graph().node().empty()) return false;
  onnx::NodeProto& node = *model.mutable_graph()->mutable_node()->rbegin();
  std::optional<onnx::FunctionProto> body = BodyOf(model, node);
  if (!body) return false;
  node.set_domain(kBodiesDomain);
  body->set_domain(kBodiesDomain);
  Lower(*body->mutable_opset_import(), kNewestOpsetOfRuntime);
  *model.mutable_opset_import() = body->opset_import();
  onnx::OperatorSetIdProto& own = *model.add_opset_import();
  own.set_domain(kBodiesDomain);
  own.set_version(1);
  *model.add_functions() = std::move(*body);
  return true;
}

}  // namespace

std::vector<std::string> DowngradesOf(std::string_view serialized) {
  std::vector<std::string> spellings;
  onnx::ModelProto model;
  if (!model.ParseFromString(serialized)) return spellings;
  if (onnx::ModelProto older = model; Lower(*older.mutable_opset_import(), kSettledOpset))
    spellings.push_back(older.SerializeAsString());
  if (CallBody(model)) spellings.push_back(model.SerializeAsString());
  return spellings;
}

}  // namespace whittle::runtime
