#include "core/pipeline/optimize.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/text.h"
#include "core/ir/measure.h"
#include "core/ir/verify.h"
#include "core/onnx/onnx_schemas.h"
#include "core/passes/catalogue.h"
#include "core/pipeline/fixed_sizes.h"
#include "core/pipeline/kept_values.h"
#include "core/pipeline/opset.h"
#include "core/runtime/ort_interpreter.h"

namespace whittle {
namespace {

// A round takes each pass to its own fixed point, so real models need a few.
constexpr int kMostRounds = 32;

void VerifyAfter(const Model& model, std::string_view culprit) {
  if (const Result<> verified = Verify(model); !verified) {
    throw BrokenInvariant(fmt::format("after {}, {}", culprit, verified.error().message));
  }
}

class Schedule {
 public:
  Schedule(Workspace& workspace, Runner& runner, std::vector<SelectedPass> passes)
      : workspace_(workspace), runner_(runner), passes_(std::move(passes)), size_(Measure(workspace.model)) {}

  Result<OptimizeResult> Run() {
    WHITTLE_TRY(RunAll(Pass::When::kFirst));
    // Now that dead nodes and calls have gone, which may have had no spelling in the new opset.
    const int64_t opset_bytes = WHITTLE_TRY(Raise());
    while (WHITTLE_TRY(RunRound())) {
      if (round_ == kMostRounds) {
        workspace_.observer.OnWarning(
            {.code = "NOT_CONVERGED",
             .message = fmt::format("the passes were stopped after {} rounds; the result is valid", round_)});
        break;
      }
      ++round_;
    }
    WHITTLE_TRY(RunAll(Pass::When::kLast));
    const int64_t target_bytes = WHITTLE_TRY(LowerForTarget());
    WHITTLE_TRY(workspace_.analyzer.RefreshAll());
    return OptimizeResult{.exempt_bytes = opset_bytes + target_bytes};
  }

 private:
  // Each of these two returns the bytes that it added.
  Result<int64_t> Raise() {
    Model& model = workspace_.model;
    const int64_t own = model.header().OpsetOf("");
    const int64_t wanted = workspace_.options.opset.value_or(own);
    if (wanted < own) {
      workspace_.observer.OnWarning(
          {.code = "OPSET_NOT_LOWERED",
           .message = fmt::format("the model has opset {}, and --opset {} does not lower it", own, wanted)});
    }
    if (wanted <= own) return 0;
    const int64_t before = model.estimated_bytes();
    WHITTLE_TRY(workspace_.analyzer.RefreshAll());
    WHITTLE_TRY(RaiseOpset(model, workspace_.analyzer.schemas(), wanted));
    size_ = Measure(model);
    workspace_.discontinuities.Forget();
    // Each new constant's name is written in its reader too.
    const int64_t growth = std::max<int64_t>(model.estimated_bytes() - before, 0);
    workspace_.most_bytes += growth;
    return 2 * growth;
  }

  Result<int64_t> LowerForTarget() {
    const Model& model = workspace_.model;
    const int64_t before = model.estimated_bytes();
    const auto functions_before = std::ssize(model.functions());
    workspace_.most_bytes = std::numeric_limits<int64_t>::max();
    WHITTLE_TRY(RunAll(Pass::When::kForTarget));
    // The estimate leaves out a function's own header.
    constexpr int64_t kFunctionBytes = 256;
    const int64_t growth =
        model.estimated_bytes() - before + kFunctionBytes * (std::ssize(model.functions()) - functions_before);
    if (growth > 0 && workspace_.options.target == Target::kShader) {
      workspace_.observer.OnWarning(
          {.code = "TARGET_GROWTH",
           .message = fmt::format("--target shader adds about {}, which does not count against --max-growth",
                                  FormatBytes(growth))});
    }
    return std::max<int64_t>(growth, 0);
  }

  Result<bool> RunRound() {
    const bool changed = WHITTLE_TRY(RunAll(Pass::When::kEachRound));
    const bool has_new_sizes = workspace_.analyzer.ApplyEqualities();
    if (has_new_sizes) settled_.clear();
    return has_new_sizes || changed;
  }

  // True if anything changed.
  Result<bool> RunAll(Pass::When when) {
    bool changed = false;
    for (const SelectedPass& selected : passes_) {
      if (selected.pass->when == when && !std::ranges::contains(settled_, selected.pass))
        changed |= WHITTLE_TRY(Run(selected));
    }
    return changed;
  }

  Result<bool> Run(const SelectedPass& selected) {
    const Stopwatch stopwatch;
    Tally tally;
    WHITTLE_TRY(selected.pass->run(workspace_, selected.rules, tally));
    const bool changed = tally.total_applied() > 0;
    if (changed) {
      settled_.clear();
      workspace_.discontinuities.Forget();
    } else {
      settled_.push_back(selected.pass);
    }
    const GraphSize before = std::exchange(size_, changed ? Measure(workspace_.model) : size_);
    workspace_.observer.OnPass({.pass_name = std::string(selected.pass->name),
                                .round = round_,
                                .duration = stopwatch.elapsed(),
                                .input = before,
                                .output = size_,
                                .rules = tally.Statistics(),
                                .folds = runner_.TakeStatistics()});
    return changed;
  }

  Workspace& workspace_;
  Runner& runner_;
  std::vector<SelectedPass> passes_;
  std::vector<const Pass*> settled_;  // Those that have found nothing to do in the model as it is now.
  GraphSize size_;
  int round_ = 1;
};

// The parts that derive facts, wired together.
struct Analysis {
  Analysis(Model& model, const OptimizeRequest& request, Backends& backends, Observer& observer)
      : interpreter(request.scratch, model.estimated_bytes()),
        runner(backends, interpreter, request.options.device.value_or(Device::kAuto), request.scratch, observer),
        discontinuities(model),
        folder(model, runner, discontinuities, request.options.numerics, observer),
        analyzer(model, schemas, folder) {}

  OnnxSchemas schemas;
  runtime::OrtInterpreter interpreter;
  Runner runner;
  Discontinuities discontinuities;
  Folder folder;
  Analyzer analyzer;
};

Result<> CheckSizes(Model& model, Analyzer& analyzer) {
  // Nodes that have come out of a body are now sure to run.
  for (const Node& node : model.graph().nodes()) model.MarkStale(node);
  WHITTLE_TRY(analyzer.RefreshAll());
  if (analyzer.first_fault().empty()) return {};
  return Fail(Reason::kOptionInvalid,
              "the model cannot take these sizes, because of " + analyzer.first_fault() + "; give others");
}

Result<OptimizeResult> RunPasses(Model& model, const OptimizeRequest& request, std::vector<SelectedPass> passes,
                                 Backends& backends, Observer& observer) {
  const Options& options = request.options;
  if (options.freezes_initializers) model.FreezeDefaults();
  WHITTLE_TRY(KeepValues(model, options.keep));
  Analysis analysis(model, request, backends, observer);
  if (FixesSizes(options)) {
    WHITTLE_TRY(FixSizes(model, options));
    // Before any rewrite, so that the node is named as the user knows it.
    WHITTLE_TRY(CheckSizes(model, analysis.analyzer));
    if (WHITTLE_TRY(FixCacheLengths(model, options))) WHITTLE_TRY(CheckSizes(model, analysis.analyzer));
  }
  const auto is_last = [](const SelectedPass& selected) { return selected.pass->when == Pass::When::kLast; };
  Workspace workspace{.model = model,
                      .analyzer = analysis.analyzer,
                      .folder = analysis.folder,
                      .discontinuities = analysis.discontinuities,
                      .observer = observer,
                      .options = options,
                      .most_bytes = model.estimated_bytes() + request.room_bytes,
                      .after_commit = request.verifies_each_commit ? VerifyAfter : nullptr,
                      .materializes = std::ranges::any_of(passes, is_last)};
  OptimizeResult result = WHITTLE_TRY(Schedule(workspace, analysis.runner, std::move(passes)).Run());
  if (FixesSizes(options)) {
    WHITTLE_TRY(CheckSizes(model, analysis.analyzer));
    RedeclareOutputs(model, options);
  }
  result.has_misfit = analysis.analyzer.HasMisfit();
  VerifyAfter(model, "the passes");
  return result;
}

}  // namespace

Result<OptimizeResult> Optimize(Model& model, const OptimizeRequest& request, Backends& backends, Observer& observer) {
  Options options = request.options;
  if (request.hides_sizes) {
    options.skip.append_range(std::array{"fold", "inline-if", "loops", "remove-failing-branch", "sizes", "targets"});
    // All that it names may now be skipped.
    if (!options.only.empty()) options.only.emplace_back("prune");
  }
  return RunPasses(model, request, WHITTLE_TRY(SelectPasses(options)), backends, observer);
}

Result<> ApplyRequestOnly(Model& model, const OptimizeRequest& request, Backends& backends, bool lowers_for_target) {
  std::vector<SelectedPass> passes = WHITTLE_TRY(SelectPasses(request.options));
  std::erase_if(passes, [&](const SelectedPass& selected) {
    return !lowers_for_target || selected.pass->when != Pass::When::kForTarget;
  });
  Observer silent;
  WHITTLE_TRY(RunPasses(model, request, std::move(passes), backends, silent));
  return {};
}

Result<> InferTypes(Model& model, std::shared_ptr<File> scratch) {
  Backends backends;
  Observer silent;
  const OptimizeRequest request{.options = {.device = Device::kCpu}, .scratch = std::move(scratch)};
  return Analysis(model, request, backends, silent).analyzer.RefreshAll();
}

}  // namespace whittle
