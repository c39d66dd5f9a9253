#include "core/opset/raise.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/ops/op_def.h"
#include "core/ops/ort_kernels.h"
#include "core/opset/upgrades.h"

namespace whittle {
namespace {

// The IR version that came out with an opset.
int64_t IrVersionFor(int64_t opset) {
  constexpr auto kFirstOpsets = std::to_array<int64_t>({9, 10, 11, 12, 15, 19, 21, 23, 24, 25});
  constexpr int64_t kOldest = 3;
  return kOldest + (std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets.begin());
}

Result<> Raise(Model& model, const ops::Schemas& schemas, const Node& node, int64_t opset) {
  const std::string name = Describe(node);
  const auto refuse = [&](int64_t version, std::string_view cause) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("{} cannot be raised to opset {}, since {}; give --opset at most {}", name, version, cause,
                            version - 1));
  };
  int64_t reached = node.opset();
  const bool has_schema = schemas.SinceVersion("", node.op_type(), reached) != 0;
  const bool is_retired = !has_schema && IsExperimental(node.op_type(), reached) && opset >= kExperimentsEnd;
  if (is_retired) {
    reached = kExperimentsEnd;
    if (const auto done = StepTo(model, node, reached, opset); !done) return refuse(reached, done.error());
  }
  // ONNX Runtime had this one under the same name and meaning before the standard did.
  const bool is_known = has_schema || is_retired || node.op_type() == "LayerNormalization";
  for (int64_t version = reached + 1; version <= opset; ++version) {
    if (schemas.SinceVersion("", node.op_type(), version) != version) continue;
    if (!is_known) return refuse(version, "it is not standard now, and a standard operator has its name there");
    if (const auto done = StepTo(model, node, version, opset); !done) return refuse(version, done.error());
  }
  const int64_t since = schemas.SinceVersion("", node.op_type(), opset);
  if (since > reached && schemas.IsDeprecated(node.op_type(), opset))
    return refuse(since, "its operator was retired there");
  if (since > reached && ops::OrtKernelsEndAt(node.op_type(), since))
    return refuse(since, "ONNX Runtime has no kernel for it there");
  return {};
}

Result<> RaiseGraph(Model& model, const ops::Schemas& schemas, const Graph& graph, int64_t opset) {
  for (const Node* node : NodesUnder(graph, Sealed::kInclude)) {
    if (node->operation().is_standard() && node->opset() > 0) WHITTLE_TRY(Raise(model, schemas, *node, opset));
  }
  // The steps have added nodes.
  for (const Node* node : NodesUnder(graph, Sealed::kInclude)) {
    if (!node->operation().is_standard() || node->opset() < 1 || node->opset() > opset) continue;
    Operation operation = node->operation();
    operation.opset = opset;
    model.ReplaceOperation(*node, std::move(operation), node->inputs());
    if (!node->graph()->is_sealed()) model.SetOp(*node, ops::Classify(*node));
  }
  return {};
}

void RaiseImport(std::vector<OpsetImport>& opsets, int64_t opset) {
  for (OpsetImport& entry : opsets) {
    if (entry.domain.empty()) entry.version = std::max(entry.version, opset);
  }
}

}  // namespace

Result<> RaiseOpset(Model& model, const ops::Schemas& schemas, int64_t opset) {
  ModelHeader& header = model.header();
  if (header.has_training_graphs)
    return Fail(Reason::kOptionInvalid, "the opset of the model's training graphs cannot be raised; leave out --opset");
  WHITTLE_TRY(RaiseGraph(model, schemas, model.graph(), opset));
  for (Function& function : model.functions()) {
    WHITTLE_TRY(RaiseGraph(model, schemas, *function.body, opset));
    RaiseImport(function.opsets, opset);
  }
  RaiseImport(header.opsets, opset);
  header.ir_version = std::max(header.ir_version, IrVersionFor(opset));
  return {};
}

}  // namespace whittle
