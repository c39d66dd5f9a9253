#include "core/onnx/import.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/dependencies.h"
#include "core/base/text.h"
#include "core/onnx/graph_reader.h"
#include "core/onnx/invalid.h"
#include "core/onnx/protos.h"
#include "core/onnx/skeleton.h"

namespace whittle {
namespace {

constexpr int64_t kOldestIrVersion = 3;

// Where a domain is listed twice, runtimes take the last entry.
template <class Entries>
std::map<std::string, int64_t> OpsetsOf(const Entries& entries) {
  std::map<std::string, int64_t> opsets;
  for (const auto& entry : entries) opsets[ShortDomain(entry.domain())] = entry.version();
  return opsets;
}

template <class Entries>
std::vector<OpsetImport> ReadOpsets(const Entries& entries) {
  std::vector<OpsetImport> opsets;
  std::map<std::string, int64_t> unlisted = OpsetsOf(entries);
  for (onnx::OperatorSetIdProto entry : entries) {
    const auto opset = unlisted.extract(ShortDomain(entry.domain()));
    if (!opset) continue;
    entry.clear_domain();
    entry.clear_version();
    opsets.push_back({.domain = opset.key(), .version = opset.mapped(), .extras = entry.SerializeAsString()});
  }
  return opsets;
}

Result<ModelHeader> ReadHeader(const onnx::ModelProto& proto, const File& file) {
  if (proto.ir_version() < kOldestIrVersion) {
    return InvalidModel(fmt::format("the model has IR version {}, and the oldest that is read is {}",
                                    proto.ir_version(), kOldestIrVersion));
  }
  if (proto.opset_import().empty()) {
    return Fail(Reason::kModelInvalid,
                Quoted(file.label()) + " imports no opset, and may be truncated; download or export it again");
  }
  ModelHeader header{.ir_version = proto.ir_version(), .producer = proto.producer_name()};
  if (!proto.producer_version().empty()) header.producer += " " + proto.producer_version();
  header.opsets = ReadOpsets(proto.opset_import());
  header.has_training_graphs = proto.training_info_size() > 0;
  return header;
}

// The Gradient operator names values in its attributes.
void AddDifferentiatedNames(const onnx::GraphProto& graph, std::set<std::string>& names) {
  for (const auto& node : graph.node()) {
    if (node.op_type() != "Gradient") continue;
    for (const auto& attribute : node.attribute()) {
      names.insert(attribute.s());
      names.insert(attribute.strings().begin(), attribute.strings().end());
    }
  }
}

void AddNamesRead(const onnx::GraphProto& graph, std::set<std::string>& names) {
  AddDifferentiatedNames(graph, names);
  for (const auto& output : graph.output()) names.insert(output.name());
  for (const auto& node : graph.node()) {
    names.insert(node.input().begin(), node.input().end());
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) AddNamesRead(attribute.g(), names);
      for (const auto& body : attribute.graphs()) AddNamesRead(body, names);
    }
  }
}

// Training graphs are carried as bytes. They run joined to the main graph, and refer to its values by name.
Result<std::set<std::string>> ReadTraining(onnx::ModelProto& proto, TensorReader& tensors) {
  std::set<std::string> names;
  AddDifferentiatedNames(proto.graph(), names);
  for (auto& training : *proto.mutable_training_info()) {
    AddNamesRead(training.algorithm(), names);
    for (const auto* bindings : {&training.initialization_binding(), &training.update_binding()}) {
      for (const auto& binding : *bindings) names.insert({binding.key(), binding.value()});
    }
    if (training.has_algorithm()) WHITTLE_TRY(tensors.Embed(*training.mutable_algorithm()));
    if (training.has_initialization()) WHITTLE_TRY(tensors.Embed(*training.mutable_initialization()));
  }
  return names;
}

// ONNX forbids recursion, and its own library crashes on it.
Result<> CheckNoRecursion(const Model& model) {
  std::map<const Function*, size_t> index_of;
  for (const Function& function : model.functions()) index_of.emplace(&function, index_of.size());
  std::vector<std::vector<size_t>> calls;
  for (const Function& function : model.functions()) {
    std::vector<size_t>& callees = calls.emplace_back();
    for (const Node* node : NodesUnder(*function.body, Sealed::kInclude)) {
      if (node->operation().callee != nullptr) callees.push_back(index_of.at(node->operation().callee));
    }
  }
  const auto order = SortByNeeds(calls);
  if (!order) return InvalidModel("the function " + Quoted(model.functions()[order.error()].name) + " calls itself");
  return {};
}

Result<> ReadGraphs(onnx::ModelProto& proto, Model& model, TensorReader& tensors) {
  std::map<FunctionKey, const Function*> by_key;
  std::vector<std::pair<Function*, onnx::FunctionProto*>> functions;
  for (auto& source : *proto.mutable_functions()) {
    Function& function = model.NewFunction();
    function = {.domain = ShortDomain(source.domain()), .name = source.name()};
    by_key[{function.domain, function.name, source.overload()}] = &function;
    functions.emplace_back(&function, &source);
  }
  for (const auto& [function, source] : functions) {
    const ImportContext context{model, tensors, by_key, OpsetsOf(source->opset_import())};
    function->body = WHITTLE_TRY(GraphReader::ReadFunctionBody(*source, context));
    for (auto& attribute : *source->mutable_attribute_proto()) WHITTLE_TRY(tensors.Embed(attribute));
    for (onnx::AttributeProto attribute : source->attribute_proto())
      function->defaults.push_back({.name = attribute.name(), .value = TakePlainContent(attribute)});
    function->opsets = ReadOpsets(source->opset_import());
    function->attribute_names.assign(source->attribute().begin(), source->attribute().end());
    source->clear_name();
    source->clear_domain();
    source->clear_attribute();
    source->clear_opset_import();
    source->clear_input();
    source->clear_output();
    source->clear_node();
    function->extras = source->SerializeAsString();
  }
  WHITTLE_TRY(CheckNoRecursion(model));
  const ImportContext context{model, tensors, by_key, OpsetsOf(proto.opset_import()),
                              WHITTLE_TRY(ReadTraining(proto, tensors))};
  model.SetMainGraph(*WHITTLE_TRY(GraphReader::ReadMain(*proto.mutable_graph(), context)));
  return {};
}

}  // namespace

Result<ImportedModel> ImportModel(const std::shared_ptr<const File>& file, const OpenDataFile& open_data_file) {
  const std::unique_ptr<Skeleton> skeleton = WHITTLE_TRY(ReadSkeleton(file));
  onnx::ModelProto& proto = *skeleton->model;
  TensorReader tensors(*skeleton, open_data_file);
  auto model = std::make_unique<Model>();
  model->header() = WHITTLE_TRY(ReadHeader(proto, *file));
  WHITTLE_TRY(ReadGraphs(proto, *model, tensors));

  proto.clear_ir_version();
  proto.clear_opset_import();
  proto.clear_graph();
  proto.clear_functions();
  model->header().extras = proto.SerializeAsString();
  ImportedModel imported{.model = std::move(model), .data_files = tensors.data_files(), .size_bytes = file->size()};
  for (const DataFile& data : imported.data_files) imported.size_bytes += data.file->size();
  return imported;
}

}  // namespace whittle
