#include "core/job/load_check.h"

#include <algorithm>

#include "core/job/stages.h"
#include "core/ops/op_def.h"
#include "core/ops/views.h"
#include "core/runtime/session.h"
#include "core/verify/compare.h"

namespace whittle {

bool HasBodies(const Model& model) {
  return std::ranges::any_of(verify::NodesEverywhere(model), [](const Node* node) { return !node->bodies().empty(); });
}

bool HasFragileQuantizers(const Model& model) {
  return std::ranges::any_of(verify::NodesEverywhere(model), [](const Node* node) {
    return ops::HasTrait(node->op(), ops::Trait::kQuantizes) && node->opset() >= 21 &&
           ops::QuantizeLinear(*node).quantized().dtype() == DType::kInt8;
  });
}

Result<runtime::RunResult<>> TryToLoad(const Model& model, LoadCheck check, const Job& job) {
  EncodedModel encoded = WHITTLE_TRY(EncodeModel(model, {.weights = Weights::kExternal,
                                                         .data_file_name = "weights",
                                                         .declares_inferred_types = check.declares_inferred_types}));
  if (!check.has_weights) encoded.files.resize(1);
  const runtime::RunResult<runtime::Session> session = WHITTLE_TRY(runtime::Session::Load(
      AsModelFiles(WHITTLE_TRY(WriteToScratch(encoded, job))),
      {.optimizes = check.optimizes, .omits_weights = !check.has_weights, .stop_token = job.stop_token}));
  if (session) return runtime::RunResult<>();
  if (session.error().blames_machine())
    return Fail(session.error().job_reason(),
                "ONNX Runtime could not load the result, since " + session.error().message + "; try again");
  return runtime::RunResult<>(std::unexpect, session.error());
}

}  // namespace whittle
