#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/ir/model.h"
#include "core/onnx/tensor_reader.h"

namespace whittle {

// Domain, name and overload.
using FunctionKey = std::tuple<std::string, std::string, std::string>;

// What all the graphs under one model or function have in common.
struct ImportContext {
  Model& model;
  TensorReader& tensors;
  const std::map<FunctionKey, const Function*>& functions;
  std::map<std::string, int64_t> opsets;
  // Values of the outermost graph that training reads or writes by name.
  std::set<std::string> trained;
};

// Reads one graph: resolves its names, once and for all, and sorts its nodes. It empties the proto.
class GraphReader {
 public:
  static Result<const Graph*> ReadMain(onnx::GraphProto& proto, const ImportContext& context);
  static Result<const Graph*> ReadFunctionBody(onnx::FunctionProto& proto, const ImportContext& context);

 private:
  using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

  GraphReader(const ImportContext& context, GraphReader* outer, bool is_sealed, std::string extras);

  static Result<const Graph*> Read(onnx::GraphProto& proto, const ImportContext& context, GraphReader* outer,
                                   bool is_sealed);
  Result<> ReadInputs(onnx::GraphProto& proto);
  Result<> ReadInitializer(const std::string& name, Initial initial);
  Result<> ReadNodes(NodeProtos& protos);
  Result<bool> ReadAsConstant(onnx::NodeProto& proto);
  Result<const Node*> DeclareNode(onnx::NodeProto& proto);
  Result<> CompleteNode(const Node& node, onnx::NodeProto& proto, bool pins_values);
  Result<Attribute> ReadAttribute(onnx::AttributeProto& proto, const Node& node);
  Result<Attribute::Content> TakeContent(onnx::AttributeProto& proto, const Node& node);
  Result<> ReadOutputs(std::vector<Port> ports);
  void ReadAnnotations(onnx::GraphProto& proto, const std::vector<std::string>& pinned);

  Declaration ReadDeclaration(onnx::ValueInfoProto& proto);
  Result<> Define(const Value& value);
  const Value* Resolve(const std::string& name);
  int64_t OpsetOf(const std::string& domain) const;
  const Function* CalleeOf(const onnx::NodeProto& proto) const;

  const ImportContext& context_;
  Model& model_;
  GraphReader* outer_;
  const Graph& graph_;
  std::unordered_map<std::string_view, const Value*> names_;
  // For each node so far, the nodes of this graph that it or its bodies read.
  std::vector<std::vector<size_t>> needs_;
  size_t first_node_id_ = 0;
};

}  // namespace whittle
