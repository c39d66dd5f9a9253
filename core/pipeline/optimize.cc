#include "core/pipeline/optimize.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>

#include "core/interface/fixed_sizes.h"
#include "core/interface/kept_values.h"
#include "core/ir/verify.h"
#include "core/onnx/onnx_schemas.h"
#include "core/pipeline/catalogue.h"
#include "core/pipeline/schedule.h"
#include "core/rewrite/pass.h"
#include "core/runtime/ort_interpreter.h"

namespace whittle {
namespace {

void VerifyAfter(const Model& model, std::string_view culprit) {
  if (const Result<> verified = Verify(model); !verified) {
    throw BrokenInvariant(fmt::format("after {}, {}", culprit, verified.error().message));
  }
}

// The parts that derive facts, wired together.
struct Analysis {
  Analysis(Model& model, const OptimizeRequest& request, Backends& backends, Observer& observer)
      : interpreter(request.scratch, model.estimated_bytes(), request.stop_token),
        executor(backends, interpreter, request.options.device.value_or(Device::kAuto), request.scratch, observer,
                 request.stop_token),
        discontinuities(model),
        folder(model, executor, discontinuities, request.options.numerics, observer),
        inference(model, schemas, folder, request.stop_token) {}

  OnnxSchemas schemas;
  runtime::OrtInterpreter interpreter;
  PlanExecutor executor;
  Discontinuities discontinuities;
  ConstantFolder folder;
  ShapeInference inference;
};

Result<> CheckSizes(Model& model, ShapeInference& inference) {
  // Nodes that have come out of a body are now sure to run.
  for (const Node& node : model.graph().nodes()) model.MarkStale(node);
  WHITTLE_TRY(inference.RefreshAll());
  if (inference.first_fault().empty()) return {};
  return Fail(Reason::kOptionInvalid,
              "the model cannot take these sizes, because of " + inference.first_fault() + "; give others");
}

bool Lowers(const SelectedPass& selected) { return selected.pass->target.has_value(); }

Result<OptimizeResult> RunPasses(Model& model, const OptimizeRequest& request, std::vector<SelectedPass> passes,
                                 Backends& backends, Observer& observer) {
  const Options& options = request.options;
  if (!request.lowers) std::erase_if(passes, Lowers);
  if (options.freezes_initializers) model.FreezeDefaults();
  WHITTLE_TRY(KeepValues(model, options.keep));
  Analysis analysis(model, request, backends, observer);
  if (FixesSizes(options)) {
    WHITTLE_TRY(FixSizes(model, options));
    // Before any rewrite, so that the node is named as the user knows it.
    WHITTLE_TRY(CheckSizes(model, analysis.inference));
    if (WHITTLE_TRY(FixKvCacheLengths(model, options))) WHITTLE_TRY(CheckSizes(model, analysis.inference));
  }
  PassContext context(model, {analysis.inference, analysis.folder, analysis.discontinuities}, options,
                      request.max_growth_bytes, observer, request.stop_token);
  if (request.verifies_each_commit) context.after_edit = VerifyAfter;
  WHITTLE_TRY(RunPhases(model, context, analysis.executor, std::move(passes)));
  if (FixesSizes(options)) {
    WHITTLE_TRY(CheckSizes(model, analysis.inference));
    RedeclareOutputs(model, options);
  }
  VerifyAfter(model, "the passes");
  return OptimizeResult{.exempt_bytes = context.budget.exempt_file_bytes(),
                        .has_shape_mismatch = analysis.inference.HasShapeMismatch()};
}

}  // namespace

Result<OptimizeResult> Optimize(Model& model, const OptimizeRequest& request, Backends& backends, Observer& observer) {
  Options options = request.options;
  // A rule that is missing here costs no correctness: if this result does not load either, the graph stays unchanged.
  if (request.hides_sizes) {
    options.skip.append_range(std::array{"fold", "inline-if", "loops", "remove-failing-branch", "sizes", "targets"});
    // All that it names may now be skipped.
    if (!options.only.empty()) options.only.emplace_back("prune");
  }
  return RunPasses(model, request, WHITTLE_TRY(SelectPasses(*request.catalogue, options)), backends, observer);
}

Result<> ApplyRequestOnly(Model& model, const OptimizeRequest& request, Backends& backends, bool lowers_for_target) {
  std::vector<SelectedPass> passes = WHITTLE_TRY(SelectPasses(*request.catalogue, request.options));
  std::erase_if(passes, [&](const SelectedPass& selected) { return !lowers_for_target || !Lowers(selected); });
  Observer silent;
  WHITTLE_TRY(RunPasses(model, request, std::move(passes), backends, silent));
  return {};
}

Result<> Lower(Model& model, const OptimizeRequest& request, Backends& backends, Observer& observer) {
  std::vector<SelectedPass> passes = WHITTLE_TRY(SelectPasses(*request.catalogue, request.options));
  std::erase_if(passes, std::not_fn(Lowers));
  if (passes.empty()) return {};
  // The interface and the opset are as they were asked for already.
  OptimizeRequest lowering = request;
  lowering.options = {.device = request.options.device,
                      .numerics = request.options.numerics,
                      .target = request.options.target,
                      .keeps_training = request.options.keeps_training};
  lowering.lowers = true;
  WHITTLE_TRY(RunPasses(model, lowering, std::move(passes), backends, observer));
  return {};
}

Result<> InferTypes(Model& model, std::shared_ptr<File> scratch, std::stop_token stop_token) {
  Backends backends;
  Observer silent;
  const OptimizeRequest request{
      .options = {.device = Device::kCpu}, .scratch = std::move(scratch), .stop_token = std::move(stop_token)};
  return Analysis(model, request, backends, silent).inference.RefreshAll();
}

}  // namespace whittle
