#include "core/pipeline/load_check.h"

#include <algorithm>

#include "core/pipeline/stages.h"
#include "core/runtime/session.h"
#include "core/verify/compare.h"

namespace whittle {

bool HasBodies(const Model& model) {
  return std::ranges::any_of(verify::NodesEverywhere(model), [](const Node* node) { return !node->bodies().empty(); });
}

bool HasFragileQuantizers(const Model& model) {
  return std::ranges::any_of(verify::NodesEverywhere(model), [](const Node* node) {
    const Value* codes = node->op() == Op::kQuantizeLinear     ? node->output(0)
                         : node->op() == Op::kDequantizeLinear ? node->input(0)
                                                               : nullptr;
    return codes != nullptr && node->opset() >= 21 && codes->dtype() == DType::kInt8;
  });
}

Result<runtime::RunResult<>> TryToLoad(const Model& model, LoadCheck check, File& scratch) {
  EncodedModel encoded = WHITTLE_TRY(EncodeModel(model, {.weights = Weights::kExternal,
                                                         .data_file_name = "weights",
                                                         .declares_inferred_types = check.declares_inferred_types}));
  encoded.files.resize(1);
  const runtime::RunResult<runtime::Session> session =
      WHITTLE_TRY(runtime::Session::Load(AsModelFiles(WHITTLE_TRY(WriteToScratch(encoded, scratch))),
                                         {.optimizes = check.optimizes, .omits_weights = true}));
  if (session) return runtime::RunResult<>();
  if (session.error().blames_machine())
    return Fail(session.error().job_reason(),
                "ONNX Runtime could not load the result, since " + session.error().message + "; try again");
  return runtime::RunResult<>(std::unexpect, session.error());
}

}  // namespace whittle
