#include "core/pipeline/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/cancellation.h"
#include "core/base/text.h"
#include "core/ir/measure.h"
#include "core/opset/raise.h"
#include "core/rewrite/pass.h"

namespace whittle {
namespace {

enum class Runs : uint8_t { kOnce, kToFixedPoint };

// What a phase adds to the model.
enum class Growth : uint8_t { kLimited, kExempt };

class Schedule {
 public:
  Schedule(Model& model, PassContext& context, PlanExecutor& executor, std::vector<SelectedPass> passes)
      : model_(model), context_(context), executor_(executor), passes_(std::move(passes)), size_(Measure(model)) {}

  Result<> Run() {
    if (std::ranges::none_of(passes_,
                             [](const SelectedPass& each) { return RuleNamed(each.rules, kFoldLargeConstants); }))
      context_.stores = PassContext::Stores::kNothing;
    for (const PhaseDef& phase : kPhases) WHITTLE_TRY(Run(phase));
    return context_.inference.RefreshAll();
  }

 private:
  struct PhaseDef {
    Phase phase;
    Runs runs;
    Growth growth;
    Result<> (Schedule::*then)();  // What follows its passes.
  };

  // Dead nodes and calls go first, since they may have no form in the new opset.
  Result<> Raise() {
    const int64_t own = model_.header().OpsetOf("");
    const int64_t wanted = context_.options.opset.value_or(own);
    if (wanted < own)
      Warn("OPSET_NOT_LOWERED", fmt::format("the model has opset {}, and --opset {} does not lower it", own, wanted));
    if (wanted <= own) return {};
    const int64_t before = model_.estimated_bytes();
    WHITTLE_TRY(context_.inference.RefreshAll());
    WHITTLE_TRY(RaiseOpset(model_, context_.inference.schemas(), wanted));
    size_ = Measure(model_);
    context_.discontinuities.Forget();
    // Each new constant's name is written in its consumer too.
    const int64_t growth = std::max<int64_t>(model_.estimated_bytes() - before, 0);
    context_.budget.Exempt(growth, 2 * growth);
    return {};
  }

  // Only those: with no limit on growth, all that materialize has held back would be stored too.
  Result<> StorePrecomputed() {
    if (context_.precomputed.empty()) return {};
    context_.stores = PassContext::Stores::kPrecomputed;
    WHITTLE_TRY(RunOnce(Phase::kMaterialize));
    return {};
  }

  // Nothing simplifies after a target, and the shader target needs its weights stored.
  static constexpr std::array<PhaseDef, 4> kPhases = {{
      {Phase::kPrepare, Runs::kOnce, Growth::kLimited, &Schedule::Raise},
      {Phase::kSimplify, Runs::kToFixedPoint, Growth::kLimited, nullptr},
      {Phase::kMaterialize, Runs::kOnce, Growth::kLimited, nullptr},
      {Phase::kLower, Runs::kOnce, Growth::kExempt, &Schedule::StorePrecomputed},
  }};

  Result<> Run(const PhaseDef& def) {
    const int64_t before = BytesWithFunctions();
    if (def.growth == Growth::kExempt) context_.budget.Lift();
    WHITTLE_TRY(def.runs == Runs::kOnce ? RunOnce(def.phase) : RunToFixedPoint(def.phase));
    if (def.then != nullptr) WHITTLE_TRY((this->*def.then)());
    if (def.growth == Growth::kExempt) Exempt(BytesWithFunctions() - before);
    return {};
  }

  // The model's estimate leaves out a function's own header.
  int64_t BytesWithFunctions() const {
    constexpr int64_t kFunctionBytes = 256;
    return model_.estimated_bytes() + kFunctionBytes * std::ssize(model_.functions());
  }

  void Exempt(int64_t growth) {
    if (growth <= 0) return;
    context_.budget.Exempt(growth, growth);
    if (context_.options.target == Target::kShader)
      Warn("TARGET_GROWTH", fmt::format("--target shader adds about {}, which does not count against --max-growth",
                                        FormatBytes(growth)));
  }

  Result<> RunToFixedPoint(Phase phase) {
    // A round takes each pass to its own fixed point, so real models need a few.
    constexpr int kMaxRounds = 32;
    for (int rounds = 1;; ++rounds, ++round_) {
      const int64_t changes_before = changes_;
      WHITTLE_TRY(RunOnce(phase));
      const bool has_new_sizes = context_.inference.ApplyEqualities();
      if (has_new_sizes) settled_.clear();
      if (!has_new_sizes && changes_ == changes_before) return {};
      if (rounds == kMaxRounds) break;
    }
    Warn("NOT_CONVERGED", fmt::format("the passes were stopped after {} rounds; the result is valid", kMaxRounds));
    return {};
  }

  Result<> RunOnce(Phase phase) {
    for (const SelectedPass& selected : passes_) {
      if (selected.pass->phase == phase && !std::ranges::contains(settled_, selected.pass)) WHITTLE_TRY(Run(selected));
    }
    return {};
  }

  Result<> Run(const SelectedPass& selected) {
    WHITTLE_TRY(CheckNotCancelled(context_.stop_token));
    const Stopwatch stopwatch;
    WHITTLE_TRY(selected.pass->run(context_, selected.rules));
    const RuleCounters counters = context_.TakeCounters();
    const GraphSize before = size_;
    if (counters.total_applied() > 0) {
      ++changes_;
      settled_.clear();
      context_.discontinuities.Forget();
      size_ = Measure(model_);
    } else {
      settled_.push_back(selected.pass);
    }
    context_.observer.OnPass({.pass_name = std::string(selected.pass->name),
                              .round = round_,
                              .duration = stopwatch.elapsed(),
                              .input = before,
                              .output = size_,
                              .rules = counters.Statistics(),
                              .folds = executor_.TakeStatistics()});
    return {};
  }

  void Warn(std::string code, std::string message) const {
    context_.observer.OnWarning({.code = std::move(code), .message = std::move(message)});
  }

  Model& model_;
  PassContext& context_;
  PlanExecutor& executor_;
  std::vector<SelectedPass> passes_;
  std::vector<const Pass*> settled_;  // Those that have found nothing to do in the model as it is now.
  GraphSize size_;
  int64_t changes_ = 0;  // Runs of a pass that changed the model.
  int round_ = 1;
};

}  // namespace

Result<> RunPhases(Model& model, PassContext& context, PlanExecutor& executor, std::vector<SelectedPass> passes) {
  return Schedule(model, context, executor, std::move(passes)).Run();
}

}  // namespace whittle
