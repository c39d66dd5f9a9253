#include "core/onnx/routes.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>

namespace whittle {
namespace {

using google::protobuf::MessageLite;

template <class Parent, class Child>
Parent* OwnerOf(Child* (Parent::*)());

template <auto kAccessor>
MessageLite* Open(MessageLite& parent) {
  return (static_cast<decltype(OwnerOf(kAccessor))>(&parent)->*kAccessor)();
}

using onnx::AttributeProto, onnx::FunctionProto, onnx::GraphProto, onnx::ModelProto, onnx::NodeProto,
    onnx::SparseTensorProto, onnx::TrainingInfoProto;
using enum MessageKind;

constexpr auto kRoutes = std::to_array<Route>({
    {kModel, ModelProto::kGraphFieldNumber, kGraph, Open<&ModelProto::mutable_graph>},
    {kModel, ModelProto::kFunctionsFieldNumber, kFunction, Open<&ModelProto::add_functions>},
    {kModel, ModelProto::kTrainingInfoFieldNumber, kTraining, Open<&ModelProto::add_training_info>},
    {kTraining, TrainingInfoProto::kAlgorithmFieldNumber, kGraph, Open<&TrainingInfoProto::mutable_algorithm>},
    {kTraining, TrainingInfoProto::kInitializationFieldNumber, kGraph,
     Open<&TrainingInfoProto::mutable_initialization>},
    {kFunction, FunctionProto::kAttributeProtoFieldNumber, kAttribute, Open<&FunctionProto::add_attribute_proto>},
    {kFunction, FunctionProto::kNodeFieldNumber, kNode, Open<&FunctionProto::add_node>},
    {kGraph, GraphProto::kNodeFieldNumber, kNode, Open<&GraphProto::add_node>},
    {kGraph, GraphProto::kInitializerFieldNumber, kTensor, Open<&GraphProto::add_initializer>},
    {kGraph, GraphProto::kSparseInitializerFieldNumber, kSparse, Open<&GraphProto::add_sparse_initializer>},
    {kNode, NodeProto::kAttributeFieldNumber, kAttribute, Open<&NodeProto::add_attribute>},
    {kAttribute, AttributeProto::kTFieldNumber, kTensor, Open<&AttributeProto::mutable_t>},
    {kAttribute, AttributeProto::kGFieldNumber, kGraph, Open<&AttributeProto::mutable_g>},
    {kAttribute, AttributeProto::kGraphsFieldNumber, kGraph, Open<&AttributeProto::add_graphs>},
    {kAttribute, AttributeProto::kSparseTensorFieldNumber, kSparse, Open<&AttributeProto::mutable_sparse_tensor>},
    {kAttribute, AttributeProto::kTensorsFieldNumber, kTensor, Open<&AttributeProto::add_tensors>},
    {kAttribute, AttributeProto::kSparseTensorsFieldNumber, kSparse, Open<&AttributeProto::add_sparse_tensors>},
    {kSparse, SparseTensorProto::kValuesFieldNumber, kTensor, Open<&SparseTensorProto::mutable_values>},
    {kSparse, SparseTensorProto::kIndicesFieldNumber, kTensor, Open<&SparseTensorProto::mutable_indices>},
});

}  // namespace

const Route* FindRoute(MessageKind parent, int field) {
  const auto* found =
      std::ranges::find_if(kRoutes, [&](const Route& r) { return r.parent == parent && r.field == field; });
  return found == kRoutes.end() ? nullptr : found;
}

}  // namespace whittle
