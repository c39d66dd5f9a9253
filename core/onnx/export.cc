#include "core/onnx/export.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "core/base/text.h"
#include "core/ir/outputs.h"
#include "core/ir/values.h"
#include "core/onnx/names.h"
#include "core/onnx/protos.h"
#include "core/onnx/tensor_writer.h"

namespace whittle {
namespace {

using onnx::AttributeProto, onnx::FunctionProto, onnx::GraphProto, onnx::ModelProto, onnx::NodeProto,
    onnx::ValueInfoProto;

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
constexpr int64_t kMaxMessageSize = std::numeric_limits<int32_t>::max() - 1;

// Serialized messages merge when they are joined, which is how extras get back into theirs.
std::string ValueInfo(const std::string& name, const Type& type, const std::string& extras) {
  ValueInfoProto proto;
  proto.set_name(name);
  if (type.is_complete()) WriteType(type, &Dim::declared_name, *proto.mutable_type());
  return proto.SerializeAsString() + extras;
}

std::string DeclaredInfo(const std::string& name, const Declaration& declaration) {
  if (declaration.serialized.empty()) return ValueInfo(name, declaration.type, declaration.notes);
  return ValueInfo(name, Type(), declaration.serialized);
}

// A dynamic size is named only where the model named it so. ONNX Runtime plans buffers and picks fused kernels by
// equal names, and with every name that we can prove it runs some models a tenth slower on a CPU.
Type TypeToDeclare(const Value& value) {
  if (value.shape() == nullptr) return value.type();
  const Shape* declared = value.declaration().type.shape();
  Shape shape = *value.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool was_named = declared != nullptr && declared->size() == shape.size() &&
                           (*declared)[i].declared_name() == shape[i].declared_name();
    if (!was_named && !shape[i].number()) shape[i] = Dim();
  }
  return value.type().WithShape(std::move(shape));
}

// The one kind of operand that shape inference reads and that can be large.
bool GivesSplitSizes(const Value& value) {
  return value.dtype() == DType::kInt64 && std::ranges::any_of(value.uses(), [](const Use& use) {
           return use.slot() == 1 && use.user().op_type().starts_with("Split");
         });
}

OutputSegments NodeHead(const std::string& op_type, std::span<const std::string> inputs,
                        std::span<const std::string> outputs) {
  OutputSegments segments;
  for (const std::string& name : inputs) segments.AppendField(NodeProto::kInputFieldNumber, name);
  for (const std::string& name : outputs) segments.AppendField(NodeProto::kOutputFieldNumber, name);
  segments.AppendField(NodeProto::kOpTypeFieldNumber, op_type);
  return segments;
}

void AppendOpsets(std::span<const OpsetImport> opsets, int field, OutputSegments& segments) {
  for (const OpsetImport& opset : opsets) {
    onnx::OperatorSetIdProto entry;
    entry.set_domain(opset.domain);
    entry.set_version(opset.version);
    segments.AppendField(field, entry.SerializeAsString() + opset.extras);
  }
}

// ONNX Runtime refuses two nodes of one name, which inlining a branch can bring about.
class NodeNames {
 public:
  explicit NodeNames(const Graph& graph) {
    for (const Node& node : graph.nodes()) labels_.insert(node.operation().name);
  }

  std::string Claim(const std::string& label) {
    const auto [entry, is_first] = last_suffix_.emplace(label, 0);
    if (is_first || label.empty()) return label;
    std::string name = label;
    while (!labels_.insert(name).second) name = fmt::format("{}_{}", label, ++entry->second);
    return name;
  }

 private:
  std::unordered_set<std::string> labels_;
  std::unordered_map<std::string, int> last_suffix_;
};

// How much value_info of inferred types is written.
struct Declaring {
  int64_t room_bytes = 0;
  bool adds_values = true;  // To those that the input declared.
};

class Encoder {
 public:
  Encoder(const Model& model, const Names& names, const Storage& storage, const ExportOptions& options,
          Declaring declaring)
      : model_(model), names_(names), tensors_(storage, options), declaring_(declaring) {}

  EncodedModel Encode() {
    const ModelHeader& header = model_.header();
    ModelProto head;
    head.set_ir_version(header.ir_version);
    OutputSegments segments(head.SerializeAsString() + header.extras);
    segments.AppendField(ModelProto::kGraphFieldNumber, Encode(model_.graph()));
    AppendOpsets(header.opsets, ModelProto::kOpsetImportFieldNumber, segments);
    for (const Function& function : model_.functions())
      segments.AppendField(ModelProto::kFunctionsFieldNumber, Encode(function));

    EncodedModel encoded{.files = std::move(tensors_.data_files()), .reference_bytes = tensors_.reference_bytes()};
    encoded.files.insert(encoded.files.begin(),
                         {.name = std::string(kResultModelName), .contents = std::move(segments)});
    for (const EncodedFile& file : encoded.files) encoded.size_bytes += file.contents.size();
    return encoded;
  }

  // After Encode.
  SharedRanges FindSharedRanges() { return SharedRanges(std::move(tensors_.sources())); }

 private:
  OutputSegments Encode(const Function& function) {
    OutputSegments segments(function.extras);
    segments.AppendField(FunctionProto::kNameFieldNumber, function.name);
    segments.AppendField(FunctionProto::kDomainFieldNumber, function.domain);
    AppendOpsets(function.opsets, FunctionProto::kOpsetImportFieldNumber, segments);
    for (const std::string& name : function.attribute_names)
      segments.AppendField(FunctionProto::kAttributeFieldNumber, name);
    for (const Value* input : function.body->inputs())
      segments.AppendField(FunctionProto::kInputFieldNumber, names_.Of(*input));
    for (const std::string& name : names_.OutputsOf(*function.body))
      segments.AppendField(FunctionProto::kOutputFieldNumber, name);
    AppendNodes(*function.body, FunctionProto::kNodeFieldNumber, segments);
    return segments;
  }

  OutputSegments Encode(const Graph& graph) {
    OutputSegments segments(graph.extras());
    for (const Value* input : graph.inputs()) {
      segments.AppendField(GraphProto::kInputFieldNumber, DeclaredInfo(names_.Of(*input), input->declaration()));
      AppendInitializer(*input, segments);
    }
    for (const Value* value : graph.initializers()) {
      if (IsConstantNode(*value)) continue;
      if (MustBeInput(*value))
        segments.AppendField(GraphProto::kInputFieldNumber, ValueInfo(names_.Of(*value), value->type(), ""));
      AppendInitializer(*value, segments);
    }
    for (const Value* value : graph.initializers()) {
      if (IsConstantNode(*value)) segments.AppendField(GraphProto::kNodeFieldNumber, ConstantNode(*value));
    }
    AppendNodes(graph, GraphProto::kNodeFieldNumber, segments);
    const std::vector<std::string>& outputs = names_.OutputsOf(graph);
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      segments.AppendField(GraphProto::kOutputFieldNumber,
                           DeclaredInfo(outputs[slot], graph.ports()[slot].declaration));
    }
    const std::unordered_set<std::string_view> is_output(outputs.begin(), outputs.end());
    for (const Node& node : graph.nodes()) {
      for (const Value* value : node.outputs()) {
        if (value != nullptr && !is_output.contains(names_.Of(*value))) AppendValueInfo(*value, segments);
      }
    }
    return segments;
  }

  bool IsEmptyListOutput(const Value& value) const { return IsWrittenAsEmptyList(value, model_.header().OpsetOf("")); }

  bool MustBeInput(const Value& initializer) const {
    return model_.header().lists_initializers_as_inputs() && !initializer.graph()->is_sealed();
  }

  // Below IR 4 an initializer must be an input too. A body's inputs are not ours to add to, and OpenVINO refuses an
  // input that is an output as well.
  bool IsConstantNode(const Value& value) const {
    const bool cannot_be_input = value.graph()->owner() != nullptr || value.is_returned();
    return value.contents() != nullptr && (IsEmptyListOutput(value) || (MustBeInput(value) && cannot_be_input));
  }

  OutputSegments ConstantNode(const Value& value) {
    OutputSegments node = NodeHead("Constant", {}, {&names_.Of(value), 1});
    const Attribute attribute = IsEmptyListOutput(value) ? Attribute{.name = "value_ints", .value = Ints()}
                                                         : Attribute{.name = "value", .value = *value.contents()};
    node.AppendField(NodeProto::kAttributeFieldNumber, Encode(attribute, true));
    return node;
  }

  void AppendInitializer(const Value& value, OutputSegments& graph) {
    const std::string& name = names_.Of(value);
    if (const Tensor* tensor = StoredTensor(value)) {
      graph.AppendField(GraphProto::kInitializerFieldNumber, GivesSplitSizes(value)
                                                                 ? TensorWriter::EncodeInline(*tensor, name)
                                                                 : tensors_.EncodeWeight(*tensor, name));
    } else if (const auto* sparse = std::get_if<SparseTensor>(&value.initial())) {
      graph.AppendField(GraphProto::kSparseInitializerFieldNumber, TensorWriter::EncodeSparse(*sparse, name));
    }
  }

  void AppendValueInfo(const Value& value, OutputSegments& graph) {
    const Declaration& declaration = value.declaration();
    const bool was_declared = !declaration.serialized.empty() || declaration.type.is_complete();
    // Where we inferred nothing, a runtime may need the declaration, so it never gives way.
    if (value.facts().is_declared || !value.type().is_complete()) {
      if (was_declared)
        graph.AppendField(GraphProto::kValueInfoFieldNumber, DeclaredInfo(names_.Of(value), declaration));
      return;
    }
    const bool is_wanted = declaring_.adds_values || was_declared || !declaration.notes.empty();
    if (declaring_.room_bytes <= 0 || !is_wanted) return;
    constexpr int64_t kMaxHeaderLength = 6;
    const std::string info = ValueInfo(names_.Of(value), TypeToDeclare(value), declaration.notes);
    declaring_.room_bytes -= std::ssize(info) + kMaxHeaderLength;
    if (declaring_.room_bytes >= 0) graph.AppendField(GraphProto::kValueInfoFieldNumber, info);
  }

  void AppendNodes(const Graph& graph, int field, OutputSegments& segments) {
    NodeNames node_names(graph);
    for (const Node& node : graph.nodes())
      segments.AppendField(field, Encode(node, node_names.Claim(node.operation().name)));
    std::unordered_set<std::string_view> copied;
    const std::vector<std::string>& outputs = names_.OutputsOf(graph);
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      const std::string& own = names_.Of(*graph.return_node().input(slot));
      if (own == outputs[slot] || !copied.insert(outputs[slot]).second) continue;
      segments.AppendField(field, NodeHead("Identity", {&own, 1}, {&outputs[slot], 1}));
    }
  }

  OutputSegments Encode(const Node& node, const std::string& name) {
    const Operation& operation = node.operation();
    OutputSegments segments = NodeHead(operation.op_type, NamesOf(node.inputs()), NamesOf(node.outputs()));
    if (!name.empty()) segments.AppendField(NodeProto::kNameFieldNumber, name);
    if (!operation.domain.empty()) segments.AppendField(NodeProto::kDomainFieldNumber, operation.domain);
    for (const Attribute& attribute : operation.attributes) {
      segments.AppendField(NodeProto::kAttributeFieldNumber, Encode(attribute, operation.op_type == "Constant"));
    }
    segments.Append(operation.extras);
    return segments;
  }

  OutputSegments Encode(const Attribute& attribute, bool is_weight) {
    AttributeProto head;
    WriteAttributeHead(attribute, head);
    OutputSegments segments(head.SerializeAsString());
    if (!attribute.reference.empty()) return segments;
    if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) {
      segments.AppendField(AttributeProto::kTFieldNumber,
                           is_weight ? tensors_.EncodeWeight(*tensor, "") : TensorWriter::EncodeInline(*tensor, ""));
    } else if (const auto* sparse = std::get_if<SparseTensor>(&attribute.value)) {
      segments.AppendField(AttributeProto::kSparseTensorFieldNumber, TensorWriter::EncodeSparse(*sparse, ""));
    } else if (const auto* body = std::get_if<const Graph*>(&attribute.value)) {
      segments.AppendField(AttributeProto::kGFieldNumber, Encode(**body));
    } else if (const auto* bodies = std::get_if<std::vector<const Graph*>>(&attribute.value)) {
      for (const Graph* each : *bodies) segments.AppendField(AttributeProto::kGraphsFieldNumber, Encode(*each));
    }
    return segments;
  }

  std::vector<std::string> NamesOf(std::span<const Value* const> values) const {
    std::vector<std::string> names;
    for (const Value* value : values) names.push_back(value == nullptr ? "" : names_.Of(*value));
    return names;
  }

  const Model& model_;
  const Names& names_;
  TensorWriter tensors_;
  Declaring declaring_;
};

EncodedModel EncodeWithin(const Model& model, const Names& names, Weights weights, const ExportOptions& options) {
  Storage storage{.weights = weights};
  bool adds_values = true;
  const auto encode = [&](int64_t room_bytes) {
    return Encoder(model, names, storage, options, {.room_bytes = room_bytes, .adds_values = adds_values}).Encode();
  };
  Encoder first(model, names, storage, options, {.room_bytes = kUnlimited});
  EncodedModel full = first.Encode();
  storage.shared = first.FindSharedRanges();
  if (!options.declares_inferred_types) return encode(0);
  if (!storage.shared.empty()) full = encode(kUnlimited);
  adds_values = full.size_bytes <= options.max_bytes_with_new_declarations;
  if (!adds_values) full = encode(kUnlimited);
  if (full.size_bytes <= options.max_bytes) return full;
  EncodedModel bare = encode(0);
  if (bare.size_bytes > options.max_bytes) {
    storage.aligns = false;
    bare = encode(0);
  }
  EncodedModel partial = encode(options.max_bytes - bare.size_bytes);
  // The lengths of the messages around the entries grow too.
  return partial.size_bytes <= options.max_bytes ? std::move(partial) : std::move(bare);
}

}  // namespace

Result<EncodedModel> EncodeModel(const Model& model, const ExportOptions& options) {
  const Names names(model);
  const bool has_data_files = !options.input_data_files.empty();
  const bool is_free = options.weights == Weights::kAuto || (options.weights == Weights::kSame && !has_data_files);
  const Weights first_choice = !is_free ? options.weights : has_data_files ? Weights::kExternal : Weights::kInline;
  const auto fits = [](const EncodedModel& encoded) {
    return encoded.files.front().contents.size() <= kMaxMessageSize;
  };

  EncodedModel encoded = EncodeWithin(model, names, first_choice, options);
  if (!fits(encoded) && is_free) encoded = EncodeWithin(model, names, Weights::kExternal, options);
  if (fits(encoded)) return encoded;
  return Fail(Reason::kOptionInvalid,
              fmt::format("the model's file would take {}, and protobuf's limit is 2 GiB; use --weights external",
                          FormatBytes(encoded.files.front().contents.size())));
}

}  // namespace whittle
