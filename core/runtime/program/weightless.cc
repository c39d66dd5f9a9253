#include "core/runtime/program/weightless.h"

#include <set>
#include <string>

namespace whittle::runtime {
namespace {

std::set<std::string> NamesOf(const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values) {
  std::set<std::string> names;
  for (const onnx::ValueInfoProto& value : values) names.insert(value.name());
  return names;
}

void Declare(const onnx::TensorProto& weight, onnx::ValueInfoProto& input) {
  input.set_name(weight.name());
  onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(weight.data_type());
  for (const int64_t size : weight.dims()) type.mutable_shape()->add_dim()->set_dim_value(size);
}

void MoveWeights(onnx::GraphProto& graph, onnx::GraphProto& main_graph) {
  const std::set<std::string> inputs = NamesOf(graph.input());
  // A body may not return a value from outside.
  const std::set<std::string> outputs = &graph == &main_graph ? std::set<std::string>() : NamesOf(graph.output());
  google::protobuf::RepeatedPtrField<onnx::TensorProto> kept;
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL || outputs.contains(tensor.name())) {
      kept.Add(std::move(tensor));
    } else if (!inputs.contains(tensor.name())) {
      Declare(tensor, *main_graph.add_input());
    }
  }
  graph.mutable_initializer()->Swap(&kept);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) MoveWeights(*attribute.mutable_g(), main_graph);
    }
  }
}

}  // namespace

void MakeWeightsInputs(onnx::ModelProto& model) { MoveWeights(*model.mutable_graph(), *model.mutable_graph()); }

}  // namespace whittle::runtime
