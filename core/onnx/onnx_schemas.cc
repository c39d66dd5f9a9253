#include "core/onnx/onnx_schemas.h"

#include <onnx/defs/operator_sets.h>
#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <array>
#include <deque>
#include <ranges>

#include "core/onnx/protos.h"
#include "core/ops/op_def.h"

namespace whittle {
namespace {

struct SchemaFactory {
  std::string_view op_type;
  int64_t since_version;
  onnx::OpSchema (*build)();
};

// The build lists the schemas that onnx/defs/operator_sets.h declares, by rising version.
#define WHITTLE_SCHEMA(version, name) \
  {#name, version, &onnx::GetOpSchema<onnx::ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(Onnx, version, name)>},
constexpr SchemaFactory kFactories[] = {
#include "schema_factories.inc"
};
#undef WHITTLE_SCHEMA

// libonnx's registry builds all 600 schemas at once, which takes as long as a small job, and a quarter of its memory.
// So this builds just the one that is asked for. A test holds it to the registry.
std::shared_ptr<const onnx::OpSchema> BuildSchema(const std::string& op_type, int64_t opset) {
  for (const SchemaFactory& factory : std::views::reverse(kFactories)) {
    if (factory.since_version > opset || factory.op_type != op_type) continue;
    auto schema = std::make_shared<onnx::OpSchema>(factory.build());
    schema->Finalize();
    return schema;
  }
  return nullptr;
}

bool IsTrustedWithShapes(const Node& node) {
  constexpr int64_t kMaxAttribute = 1 << 20;
  const auto is_ordinary = [](const Attribute& attribute) {
    const auto* number = std::get_if<int64_t>(&attribute.value);
    return number == nullptr || (*number < kMaxAttribute && *number >= (attribute.name == "axis" ? -kMaxAttribute : 0));
  };
  // Runtimes differ on the rank that NonZero sees in a scalar.
  const bool runtimes_diverge =
      node.op_type() == "NonZero" && node.input(0) != nullptr && node.input(0)->type().static_shape() == Ints();
  return node.operation().domain.empty() && ops::NameHasTrait(node, ops::Trait::kSchemaInfersShapes) &&
         !runtimes_diverge && std::ranges::all_of(node.operation().attributes, is_ordinary);
}

using Parameters = std::vector<onnx::OpSchema::FormalParameter>;

// A variadic parameter is the last, and stands for all slots from there on.
bool Allows(const Parameters& parameters, size_t slot, const Type& type) {
  if (parameters.empty() || !type.is_complete()) return true;
  const std::string name = type.WithoutShapes().ToString();
  return std::ranges::any_of(parameters[std::min(slot, parameters.size() - 1)].GetTypes(),
                             [&](onnx::DataType allowed) { return *allowed == name; });
}

bool AllowsAll(const Parameters& parameters, std::span<const Value* const> values) {
  for (size_t slot = 0; slot < values.size(); ++slot) {
    if (values[slot] != nullptr && !Allows(parameters, slot, values[slot]->type())) return false;
  }
  return true;
}

// One node, in the form that a schema's inference function reads.
class InferenceQuery {
 public:
  // False if the schema could not answer.
  bool Prepare(const Node& node) {
    has_shapes_ = IsTrustedWithShapes(node);
    proto_.set_op_type(node.op_type());
    proto_.set_domain(node.operation().domain);
    for (const Value* output : node.outputs()) proto_.add_output(output == nullptr ? "" : "out");
    for (const Attribute& attribute : node.operation().attributes) {
      onnx::AttributeProto& entry = *proto_.add_attribute();
      WriteAttributeHead(attribute, entry);
      const auto* tensor = std::get_if<Tensor>(&attribute.value);
      if (tensor != nullptr && !WriteTensor(*tensor, *entry.mutable_t())) return false;
    }
    return std::ranges::all_of(node.inputs(), [&](const Value* input) { return AddInput(input); });
  }

  // Throws if the node does not fit the schema.
  std::vector<Type> Infer(const onnx::OpSchema& schema) {
    schema.Verify(proto_);
    onnx::shape_inference::InferenceContextImpl context(proto_, types_, data_, {}, onnx::ShapeInferenceOptions());
    schema.GetTypeAndShapeInferenceFunction()(context);
    schema.CheckInputOutputType(context);
    const auto symbol_named = [&](const std::string& name) {
      return symbols_.contains(name) ? symbols_.at(name) : Dim();
    };
    std::vector<Type> types;
    for (size_t slot = 0; slot < context.getNumOutputs(); ++slot) {
      const Type type = ReadType(*context.getOutputType(slot), symbol_named);
      types.push_back(type.is_tensor() && has_shapes_ ? type : type.WithoutShapes());
    }
    return types;
  }

 private:
  static bool WriteTensor(const Tensor& tensor, onnx::TensorProto& proto) {
    if (!tensor.is_small() || tensor.bytes().file() != nullptr) return false;
    WriteTensorHead(tensor, proto);
    if (tensor.dtype() != DType::kString) proto.set_raw_data(tensor.bytes().view());
    return true;
  }

  bool AddInput(const Value* input) {
    const std::string name = input == nullptr ? "" : std::to_string(proto_.input_size());
    proto_.add_input(name);
    if (input == nullptr) return true;
    types_[name] = &type_storage_.emplace_back();
    WriteType(
        has_shapes_ ? input->type() : input->type().WithoutShapes(), [&](const Dim& dim) { return NameFor(dim); },
        *types_[name]);
    const Tensor* contents = input->contents();
    if (contents != nullptr && has_shapes_ && IsInteger(contents->dtype()) &&
        WriteTensor(*contents, data_storage_.emplace_back())) {
      data_[name] = &data_storage_.back();
    }
    return input->type().is_complete();
  }

  std::string NameFor(const Dim& dim) {
    if (dim.is_unknown()) return "";
    const auto same = std::ranges::find_if(symbols_, [&](const auto& entry) { return entry.second == dim; });
    return same != symbols_.end() ? same->first : symbols_.emplace(std::to_string(symbols_.size()), dim).first->first;
  }

  bool has_shapes_ = false;
  onnx::NodeProto proto_;
  std::deque<onnx::TypeProto> type_storage_;
  std::deque<onnx::TensorProto> data_storage_;
  std::unordered_map<std::string, onnx::TypeProto*> types_;
  std::unordered_map<std::string, const onnx::TensorProto*> data_;
  std::map<std::string, Dim> symbols_;
};

}  // namespace

const onnx::OpSchema* OnnxSchemas::Find(const std::string& domain, const std::string& op_type, int64_t opset) const {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto range = ranges.find(domain);
  if (range == ranges.end() || opset < 1 || opset > range->second.second) return nullptr;
  if (!domain.empty()) return onnx::OpSchemaRegistry::Schema(op_type, static_cast<int>(opset), domain);
  const auto [entry, is_new] = built_.try_emplace({op_type, opset});
  if (is_new) entry->second = BuildSchema(op_type, opset);
  return entry->second.get();
}

const onnx::OpSchema* OnnxSchemas::SchemaOf(const Node& node) const {
  const Operation& operation = node.operation();
  return operation.callee != nullptr ? nullptr : Find(operation.domain, operation.op_type, operation.opset);
}

bool OnnxSchemas::IsStandard(const Node& node) const { return SchemaOf(node) != nullptr; }

int64_t OnnxSchemas::SinceVersion(const std::string& domain, const std::string& op_type, int64_t opset) const {
  const onnx::OpSchema* schema = Find(domain, op_type, opset);
  return schema == nullptr ? 0 : schema->since_version();
}

bool OnnxSchemas::AllowsTypes(const Node& node) const {
  const onnx::OpSchema* schema = node.operation().domain.empty() ? SchemaOf(node) : nullptr;
  return schema == nullptr ||
         (AllowsAll(schema->inputs(), node.inputs()) && AllowsAll(schema->outputs(), node.outputs()));
}

bool OnnxSchemas::AllowsOperand(const std::string& op_type, int64_t opset, const Type& type) const {
  const onnx::OpSchema* schema = Find("", op_type, opset);
  return schema == nullptr || Allows(schema->inputs(), 0, type);
}

bool OnnxSchemas::AllowsAt(const Node& node, int64_t opset, Side side, size_t slot, DType dtype) const {
  const Operation& operation = node.operation();
  const onnx::OpSchema* schema =
      operation.callee != nullptr ? nullptr : Find(operation.domain, operation.op_type, opset);
  return schema != nullptr &&
         Allows(side == Side::kOperand ? schema->inputs() : schema->outputs(), slot, Type::OfTensor(dtype));
}

bool OnnxSchemas::IsDeprecated(const std::string& op_type, int64_t opset) const {
  const onnx::OpSchema* schema = Find("", op_type, opset);
  return schema != nullptr && schema->Deprecated();
}

std::vector<Type> OnnxSchemas::Infer(const Node& node) const {
  const onnx::OpSchema* schema = node.bodies().empty() ? SchemaOf(node) : nullptr;
  InferenceQuery query;
  if (schema == nullptr || !query.Prepare(node)) return {};
  try {
    return query.Infer(*schema);
  } catch (const std::exception&) {
    // Runtimes accept more than schemas do, so this is no reason to refuse the model.
    return {};
  }
}

}  // namespace whittle
