#include "core/ir/measure.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/ir/outputs.h"
#include "core/ir/values.h"

namespace whittle {
namespace {

std::vector<const Graph*> AllGraphs(const Model& model) {
  std::vector<const Graph*> graphs = GraphsUnder(model.graph(), Sealed::kInclude);
  for (const Function& function : model.functions()) graphs.append_range(GraphsUnder(*function.body, Sealed::kInclude));
  return graphs;
}

bool IsConstantNode(const Node& node) { return node.op_type() == "Constant" && node.operation().domain.empty(); }

int64_t CountCopies(const Model& model, const Graph& graph) {
  return std::ranges::count(OutputsNeedingCopies(graph, model.header().OpsetOf("")), true);
}

int64_t BytesOf(const SparseTensor& sparse) { return sparse.values.byte_size() + sparse.indices.byte_size(); }

int64_t StoredBytes(const Value& value) {
  if (const auto* sparse = std::get_if<SparseTensor>(&value.initial())) return BytesOf(*sparse);
  const Tensor* tensor = StoredTensor(value);
  return tensor == nullptr ? 0 : tensor->byte_size();
}

int64_t StoredBytes(const Node& constant) {
  if (const auto* sparse = constant.attribute<SparseTensor>("sparse_value")) return BytesOf(*sparse);
  const auto* tensor = constant.attribute<Tensor>("value");
  return tensor == nullptr ? 0 : tensor->byte_size();
}

bool IsFloat32(const Value& value) { return value.dtype() == DType::kFloat; }

bool IsFloat32(const Node& constant) {
  const auto* tensor = constant.attribute<Tensor>("value");
  return tensor != nullptr && tensor->dtype() == DType::kFloat;
}

}  // namespace

GraphSize Measure(const Model& model) {
  GraphSize size;
  const auto count_constant = [&](const auto& holder) {
    ++size.constants;
    size.constant_bytes += StoredBytes(holder);
    if (IsFloat32(holder)) size.float32_bytes += StoredBytes(holder);
  };
  for (const Graph* graph : AllGraphs(model)) {
    size.nodes += CountCopies(model, *graph);
    for (const Node& node : graph->nodes()) {
      if (IsConstantNode(node)) {
        count_constant(node);
      } else {
        ++size.nodes;
      }
    }
    for (const Value* initializer : graph->initializers()) count_constant(*initializer);
    for (const Value* input : graph->inputs()) {
      if (!std::holds_alternative<std::monostate>(input->initial())) count_constant(*input);
    }
  }
  return size;
}

std::map<std::string, int64_t> CountOps(const Model& model) {
  std::map<std::string, int64_t> counts;
  for (const Graph* graph : AllGraphs(model)) {
    if (const int64_t copies = CountCopies(model, *graph); copies > 0) counts["Identity"] += copies;
    for (const Node& node : graph->nodes()) {
      const std::string& domain = node.operation().domain;
      if (!IsConstantNode(node)) ++counts[domain.empty() ? node.op_type() : domain + "::" + node.op_type()];
    }
  }
  std::map<std::string, int64_t> printable;
  for (const auto& [name, count] : counts) printable[Printable(name)] += count;
  return printable;
}

}  // namespace whittle
