#include "core/job/quantizer.h"

#include <algorithm>
#include <cmath>

#include "core/api/precision.h"
#include "core/convert/named_holds.h"
#include "core/ir/measure.h"
#include "core/ir/verify.h"
#include "core/job/accuracy.h"
#include "core/pipeline/optimize.h"
#include "core/quantize/rewrite.h"
#include "core/quantize/summarize.h"
#include "core/quantize/widths.h"

namespace whittle {
namespace {

using quantize::Form, quantize::Forms;

// The tries of one plan, each with other widths.
class Attempts {
 public:
  struct Attempt {
    bool has_passed() const { return accuracy.verdict == Verdict::kPassed; }

    Forms forms;
    std::unique_ptr<Model> model;
    Accuracy accuracy;
  };

  Attempts(const Model& model, const quantize::Plan& plan, quantize::Encoder encoder, const Job& job,
           measure::Meter& meter)
      : model_(model),
        plan_(plan),
        encoder_(std::move(encoder)),
        job_(job),
        meter_(meter),
        sensitivity_(model, plan, meter.ranges()) {}

  const quantize::Sensitivity& sensitivity() const { return sensitivity_; }

  Result<Attempt> BuildUnmeasured() { return Build(DefaultForms(plan_, sensitivity_)); }

  Result<Attempt> Choose(const Options& options) {
    // A conversion that follows needs a little of it.
    const double aim = options.max_error.value_or(kMaxQuantizedError) * (Narrows(options) ? 0.97 : 1);
    Attempt first =
        WHITTLE_TRY(Measure(options.max_error ? CoarsestForms(plan_) : DefaultForms(plan_, sensitivity_), aim));
    return first.has_passed() ? std::move(first) : FindSmallest(aim, std::move(first));
  }

 private:
  Result<Attempt> Build(Forms forms) {
    WHITTLE_TRY(encoder_.Encode(forms));
    std::unique_ptr<Model> model = WHITTLE_TRY(quantize::Rewrite(model_, plan_, forms, encoder_));
    WHITTLE_TRY(InferTypes(*model, job_.scratch, job_.stop_token));
    return Attempt{.forms = std::move(forms), .model = std::move(model)};
  }

  Result<Attempt> Measure(Forms forms, double max_error) {
    Attempt attempt = WHITTLE_TRY(Build(std::move(forms)));
    attempt.accuracy = WHITTLE_TRY(meter_.Measure(*attempt.model, max_error));
    return attempt;
  }

  // If no weight can be quantized within that error, the attempt that came closest.
  Result<Attempt> FindSmallest(double max_error, Attempt closest) {
    for (const std::vector<size_t>& part : quantize::PartsToMeasure(plan_)) WHITTLE_TRY(CorrectEstimates(part));
    std::optional<Attempt> latest;
    const auto is_good_enough = [&](const Forms& forms) -> Result<bool> {
      Attempt attempt = WHITTLE_TRY(Measure(forms, max_error));
      if (attempt.has_passed()) return latest.emplace(std::move(attempt)).has_passed();
      if (measure::WorstError(attempt.accuracy) < measure::WorstError(closest.accuracy)) closest = std::move(attempt);
      return false;
    };
    const std::optional<Forms> forms = WHITTLE_TRY(quantize::SmallestForms(plan_, sensitivity_, is_good_enough));
    if (forms && latest && latest->forms == *forms) return std::move(*latest);
    return closest;
  }

  Result<> CorrectEstimates(std::span<const size_t> part) {
    const Forms coarsest = quantize::CoarsestForms(plan_);
    Forms forms(coarsest.size(), Form::kFloat);
    for (const size_t weight : part) forms[weight] = coarsest[weight];
    const double error = measure::WorstError(WHITTLE_TRY(Measure(forms, 0)).accuracy);
    sensitivity_.Correct(part, forms, error * error);
    return {};
  }

  const Model& model_;
  const quantize::Plan& plan_;
  quantize::Encoder encoder_;
  const Job& job_;
  measure::Meter& meter_;
  quantize::Sensitivity sensitivity_;
};

std::vector<RuleStatistics> RulesOf(const Quantization& quantization) {
  std::vector<RuleStatistics> rules = {{"quantize-to-int4", quantization.int4_weights},
                                       {"quantize-to-int8", quantization.int8_weights},
                                       {"tie-weight", quantization.tied_weights},
                                       {"smooth-input", quantization.smoothed_inputs},
                                       {"scale-rows", quantization.row_scaled_inputs}};
  std::erase_if(rules, [](const RuleStatistics& rule) { return rule.applied == 0; });
  return rules;
}

}  // namespace

Quantizer::Quantizer(const Job& job, const Options& options, std::span<const runtime::Feeds> calibration,
                     Backends& backends, Observer& observer)
    : job_(job),
      options_(options),
      calibration_(calibration),
      observer_(observer),
      interpreter_(job.scratch, /*model_bytes=*/0, job.stop_token),
      executor_(backends, interpreter_, options.device.value_or(Device::kAuto), job.scratch, observer, job.stop_token),
      meter_(SurroundingsOf(job, observer)) {}

Result<Quantizer::Outcome> Quantizer::Run(Model& model) {
  const Stopwatch stopwatch;
  Outcome outcome = WHITTLE_TRY(Quantize(model));
  outcome.quantization.measuring_runs = meter_.runs();
  if (!outcome.model) return outcome;
  if (const Result<> verified = Verify(*outcome.model); !verified)
    throw BrokenInvariant("after quantize, " + verified.error().message);
  observer_.OnPass({.pass_name = "quantize",
                    .round = 1,
                    .duration = stopwatch.elapsed(),
                    .input = Measure(model),
                    .output = Measure(*outcome.model),
                    .rules = RulesOf(outcome.quantization),
                    .folds = executor_.TakeStatistics()});
  return outcome;
}

// Weights fit the inputs that they were tuned on better than any others, so the error is measured on the rest.
Result<std::optional<Accuracy>> Quantizer::Sample(Model& model, quantize::Plan& plan) {
  constexpr int64_t kMadeUpRuns = 2;
  measure::Meter::Inputs inputs{.interface = model, .flag = "--calibration"};
  for (size_t i = 0; i < calibration_.size(); ++i) {
    const bool is_held_out = (calibration_.size() - 1 - i) % kCalibrationParts == 0;
    (is_held_out ? inputs.batches : inputs.tuning_batches).push_back(calibration_[i]);
  }
  if (calibration_.size() == 1) {
    observer_.OnWarning({.code = "MEASURED_ON_CALIBRATION",
                         .message = "the weights are tuned and measured on the same inputs, so the error looks smaller "
                                    "than it is; give --calibration more rows"});
  }
  for (size_t number = 0; number < plan.groups.size(); ++number) {
    plan.groups[number].has_real_samples = !calibration_.empty();
    for (const Node* reader : plan.groups[number].readers) inputs.taps.emplace(reader->id(), number);
  }
  const int64_t runs = calibration_.empty() ? kMadeUpRuns : std::max<int64_t>(std::ssize(inputs.tuning_batches), 1);
  quantize::Sampler sampler(plan.groups, runs, job_.scratch);
  inputs.take_rows = std::bind_front(&quantize::Sampler::Take, &sampler);
  return WHITTLE_TRY(meter_.RunOriginal(model, inputs)).transform([&](const verify::Obstacle& obstacle) {
    return Unmeasured(obstacle, options_.max_error.value_or(kMaxQuantizedError));
  });
}

Result<Quantizer::Outcome> Quantizer::Quantize(Model& model) {
  convert::Holds holds;
  WHITTLE_TRY(convert::HoldNamed(model, options_.keep_precision, holds));
  quantize::Plan plan(quantize::Scheme::Of(options_),
                      WHITTLE_TRY(quantize::FindWeights(model, holds, job_.stop_token)));
  if (std::ranges::all_of(plan.weights, &quantize::Weight::is_kept))
    return Outcome{.model = model.Clone(), .quantization = Summarize(plan, CoarsestForms(plan), {model, plan, {}})};
  const std::optional<Accuracy> unmeasured = WHITTLE_TRY(Sample(model, plan));
  if (unmeasured && !options_.allows_unverified) return Outcome{.accuracy = unmeasured};
  if (!unmeasured && !options_.allows_unverified) plan.MarkUnreached(meter_.ranges());
  WHITTLE_TRY(plan.Analyse(job_.stop_token));

  const bool has_feedback = !calibration_.empty() && !unmeasured && options_.quantize == WeightType::kInt4;
  Attempts attempts(model, plan, quantize::Encoder(plan, has_feedback, executor_), job_, meter_);
  Attempts::Attempt attempt = WHITTLE_TRY(unmeasured ? attempts.BuildUnmeasured() : attempts.Choose(options_));
  if (!unmeasured && !attempt.has_passed()) {
    attempt.accuracy.remedy = std::string("no choice of weights came closer, so raise it") +
                              (calibration_.empty() ? ", or give real inputs with --calibration" : "");
    return Outcome{.accuracy = std::move(attempt.accuracy)};
  }
  Outcome outcome{std::move(attempt.model), Summarize(plan, attempt.forms, attempts.sensitivity()),
                  unmeasured.value_or(attempt.accuracy)};
  outcome.quantization.has_error_feedback = has_feedback;
  return outcome;
}

}  // namespace whittle
