#include "core/onnx/onnx_schemas.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <array>
#include <deque>

#include "core/onnx/protos.h"

namespace whittle {
namespace {

// libonnx's registry builds all 600 schemas at once, which takes as long as a small job, and a quarter of its memory.
// So this calls the exported onnx::GetOpSchema<NAME_Onnx_verVERSION>() itself. A test holds it to the registry.
std::shared_ptr<const onnx::OpSchema> BuildSchema(const std::string& op_type, int64_t opset) {
  constexpr size_t kLongestName = 64;
  if (op_type.size() > kLongestName || op_type.contains('\0')) return nullptr;
  for (int64_t version = opset; version >= 1; --version) {
    const std::string tag = fmt::format("{}_Onnx_ver{}", op_type, version);
    void* factory =
        dlsym(RTLD_DEFAULT, fmt::format("_ZN4onnx11GetOpSchemaINS_{}{}EEENS_8OpSchemaEv", tag.size(), tag).c_str());
    if (factory == nullptr) continue;
    auto schema = std::make_shared<onnx::OpSchema>(reinterpret_cast<onnx::OpSchema (*)()>(factory)());
    schema->Finalize();
    return schema;
  }
  return nullptr;
}

// Some schemas infer sizes that runtimes do not give (STFT, Einsum, Upsample), and some crash on odd operands.
// These have been compared with ONNX Runtime. The others are shown no shapes, and asked for element types only.
constexpr auto kTrustedWithShapes = std::to_array<std::string_view>({
    "ArgMax",
    "ArgMin",
    "BatchNormalization",
    "Bernoulli",
    "CumProd",
    "CumSum",
    "DepthToSpace",
    "DequantizeLinear",
    "DynamicQuantizeLinear",
    "EyeLike",
    "GRU",
    "GatherElements",
    "GatherND",
    "GlobalAveragePool",
    "GlobalLpPool",
    "GlobalMaxPool",
    "GridSample",
    "Hardmax",
    "LRN",
    "LSTM",
    "LpNormalization",
    "MatMulInteger",
    "NonMaxSuppression",
    "NonZero",
    "OptionalHasElement",
    "PRelu",
    "QLinearMatMul",
    "QuantizeLinear",
    "RMSNormalization",
    "RNN",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "ReverseSequence",
    "RoiAlign",
    "RotaryEmbedding",
    "Scatter",
    "ScatterElements",
    "SequenceLength",
    "Shrink",
    "SpaceToDepth",
    "TopK",
    "Trilu",
});

bool IsTrustedWithShapes(const Node& node) {
  constexpr int64_t kLargestAttribute = 1 << 20;
  const auto is_ordinary = [](const Attribute& attribute) {
    const auto* number = std::get_if<int64_t>(&attribute.value);
    return number == nullptr ||
           (*number < kLargestAttribute && *number >= (attribute.name == "axis" ? -kLargestAttribute : 0));
  };
  // Runtimes differ on the rank that NonZero sees in a scalar.
  const bool is_disputed =
      node.op_type() == "NonZero" && node.input(0) != nullptr && node.input(0)->type().static_shape() == Ints();
  return node.operation().domain.empty() && std::ranges::contains(kTrustedWithShapes, node.op_type()) && !is_disputed &&
         std::ranges::all_of(node.operation().attributes, is_ordinary);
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
class Question {
 public:
  // False if the schema could not answer.
  bool Ask(const Node& node) {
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
  std::vector<Type> Answer(const onnx::OpSchema& schema) {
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

bool OnnxSchemas::IsDeprecated(const std::string& op_type, int64_t opset) const {
  const onnx::OpSchema* schema = Find("", op_type, opset);
  return schema != nullptr && schema->Deprecated();
}

std::vector<Type> OnnxSchemas::Infer(const Node& node) const {
  const onnx::OpSchema* schema = node.bodies().empty() ? SchemaOf(node) : nullptr;
  Question question;
  if (schema == nullptr || !question.Ask(node)) return {};
  try {
    return question.Answer(*schema);
  } catch (const std::exception&) {
    // Runtimes accept more than schemas do, so this is no reason to refuse the model.
    return {};
  }
}

}  // namespace whittle
