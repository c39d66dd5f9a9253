#include "core/job/converter.h"

#include <array>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "core/convert/hazards.h"
#include "core/convert/named_holds.h"
#include "core/convert/range_holds.h"
#include "core/convert/retype.h"
#include "core/convert/runtime_holds.h"
#include "core/ir/measure.h"
#include "core/ir/verify.h"
#include "core/job/accuracy.h"
#include "core/measure/blame.h"

namespace whittle {
namespace {

using convert::Holds, convert::TypeGroups;

std::vector<const Node*> ConvertedNodes(const TypeGroups& groups, const Holds& holds) {
  const convert::Plan plan = convert::PlanFewestCasts(groups, holds);
  std::vector<const Node*> nodes(std::from_range, groups.nodes());
  std::erase_if(nodes, [&](const Node* node) { return !plan.converts[groups.Of(*node)]; });
  return nodes;
}

Holds HoldingAllBut(measure::BlameSearch::Nodes free, const TypeGroups& groups, Holds holds) {
  const std::unordered_set is_free(std::from_range, free);
  for (const Node* node : groups.nodes()) {
    if (!is_free.contains(node)) holds.Add(*node, "another part is being tried");
  }
  return holds;
}

// A model whose products all stay as they were is no conversion.
bool IsWorthWriting(const Conversion& conversion, const Conversion& first) {
  return first.converted_products > 0 ? conversion.converted_products > 0 : conversion.converted_nodes > 0;
}

std::vector<RuleStatistics> RulesOf(const Conversion& conversion) {
  std::vector<RuleStatistics> rules = {{"convert-node", conversion.converted_nodes},
                                       {"rescale-product", conversion.rescaled_products}};
  std::erase_if(rules, [](const RuleStatistics& rule) { return rule.applied == 0; });
  return rules;
}

// Beside a quantization's error the conversion's hardly counts, and any change moves the quantized inputs' roundings.
double LimitAfter(const Converter::Baseline& baseline, const Options& options) {
  constexpr double kShareOfBaseline = 0.6;
  const double own = std::max(DefaultMaxError(DtypeOf(options.precision)), kShareOfBaseline * baseline.error);
  return std::min(options.max_error.value_or(kMaxQuantizedError), std::hypot(baseline.error, own));
}

}  // namespace

DType DtypeOf(Precision precision) {
  constexpr auto kDtypes = std::to_array({DType::kUndefined, DType::kFloat16, DType::kBfloat16, DType::kFloat});
  return kDtypes.at(std::to_underlying(precision));
}

Converter::Converter(const Job& job, const Options& options, std::vector<runtime::Feeds> calibration,
                     Backends& backends, Observer& observer, std::optional<Baseline> baseline)
    : options_(options),
      calibration_(std::move(calibration)),
      observer_(observer),
      stop_token_(job.stop_token),
      dtype_(DtypeOf(options.precision)),
      baseline_(baseline),
      max_error_(baseline ? LimitAfter(*baseline, options) : options.max_error.value_or(DefaultMaxError(dtype_))),
      interpreter_(job.scratch, /*model_bytes=*/0, job.stop_token),
      executor_(backends, interpreter_, options.device.value_or(Device::kAuto), job.scratch, observer, job.stop_token),
      caster_(executor_),
      meter_(SurroundingsOf(job, observer)) {}

Result<Converter::Outcome> Converter::Run(Model& model) {
  const Stopwatch stopwatch;
  const GraphSize before = Measure(model);
  Outcome outcome = WHITTLE_TRY(dtype_ == DType::kFloat ? Widen(model) : Narrow(model));
  outcome.conversion.measuring_runs = meter_.runs();
  if (!outcome.model) return outcome;
  if (const Result<> verified = Verify(*outcome.model); !verified)
    throw BrokenInvariant("after convert, " + verified.error().message);
  observer_.OnPass({.pass_name = "convert",
                    .round = 1,
                    .duration = stopwatch.elapsed(),
                    .input = before,
                    .output = Measure(*outcome.model),
                    .rules = RulesOf(outcome.conversion),
                    .folds = executor_.TakeStatistics()});
  return outcome;
}

Result<Accuracy> Converter::MeasureResult(const Model& result) {
  return (baseline_ ? *baseline_->meter : meter_).Measure(result, max_error_);
}

convert::TypeChange Converter::ChangeOf(const Model& model, DType from, DType to) const {
  if (!options_.converts_io) return {.from = from, .to = to};
  return {.from = from, .to = to, .interface = convert::UnnamedInterface(model.graph(), options_.keep_precision)};
}

Result<Conversion> Converter::WidenFrom(DType half, Model& model) {
  Holds holds;
  if (dtype_ == DType::kFloat) WHITTLE_TRY(convert::HoldNamed(model, options_.keep_precision, holds));
  const TypeGroups groups(model, schemas_, ChangeOf(model, half, DType::kFloat));
  if (groups.values().empty()) return Conversion();
  const convert::Plan plan = convert::PlanAll(groups, holds);
  Conversion conversion = convert::Summarize(groups, plan, {}, {});
  conversion.added_casts = WHITTLE_TRY(convert::Retype(model, groups, plan, caster_));
  return conversion;
}

Result<Converter::Outcome> Converter::Widen(Model& model) {
  Conversion total = WHITTLE_TRY(WidenFrom(DType::kFloat16, model));
  const Conversion more = WHITTLE_TRY(WidenFrom(DType::kBfloat16, model));
  for (int64_t Conversion::* count :
       {&Conversion::converted_nodes, &Conversion::kept_nodes, &Conversion::converted_products,
        &Conversion::kept_products, &Conversion::added_casts})
    total.*count += more.*count;
  total.regions.append_range(more.regions);
  return Outcome{.model = model.Clone(), .conversion = std::move(total)};
}

Result<std::optional<Accuracy>> Converter::MeasureOriginal(Model& model) {
  const std::optional<verify::Obstacle> obstacle =
      WHITTLE_TRY(meter_.RunOriginal(model, {.batches = calibration_, .interface = model, .flag = "--calibration"}));
  return obstacle.transform([&](const verify::Obstacle& found) { return Unmeasured(found, max_error_); });
}

Result<Converter::Outcome> Converter::Narrow(Model& model) {
  WHITTLE_TRY(WidenFrom(dtype_ == DType::kFloat16 ? DType::kBfloat16 : DType::kFloat16, model));
  // What can fail at once comes before the runs.
  Holds holds;
  WHITTLE_TRY(convert::HoldNamed(model, options_.keep_precision, holds));
  ranges_ = WHITTLE_TRY(convert::ValueRanges::OfWeights(model, stop_token_));
  const std::optional<Accuracy> unmeasured = WHITTLE_TRY(MeasureOriginal(model));
  if (unmeasured && !options_.allows_unverified) return Outcome{.accuracy = unmeasured};
  if (!unmeasured) ranges_.AddMeasured(model, meter_.ranges());

  const convert::TypeChange change = ChangeOf(model, DType::kFloat, dtype_);
  const TypeGroups unscaled(model, schemas_, change);
  convert::HoldHazards(model, unscaled, ranges_, holds);
  convert::HoldForRuntimes(model, dtype_, holds);
  rescalings_ = WHITTLE_TRY(convert::RescaleProducts(model, unscaled, holds, ranges_, caster_));
  const TypeGroups groups(model, schemas_, change);
  convert::HoldOutOfRange(groups, ranges_, holds);

  Outcome first = WHITTLE_TRY(Attempt(model, groups, holds, /*measures=*/!unmeasured));
  if (unmeasured) first.accuracy = unmeasured;
  if (!first.accuracy || first.accuracy->verdict != Verdict::kFailed) return first;
  return AttemptWithoutCulprits(model, groups, std::move(holds), std::move(first));
}

Result<Converter::Outcome> Converter::Attempt(const Model& model, const TypeGroups& groups, const Holds& holds,
                                              bool measures) {
  const convert::Plan plan = convert::PlanFewestCasts(groups, holds);
  Outcome outcome{.model = model.Clone(), .conversion = convert::Summarize(groups, plan, ranges_, rescalings_)};
  outcome.conversion.added_casts = WHITTLE_TRY(convert::Retype(*outcome.model, groups, plan, caster_));
  if (measures) outcome.accuracy = WHITTLE_TRY(MeasureResult(*outcome.model));
  return outcome;
}

Result<Converter::Outcome> Converter::AttemptWithoutCulprits(const Model& model, const TypeGroups& groups, Holds holds,
                                                             Outcome first) {
  // Errors add as squares.
  const auto own_part = [before = baseline_ ? baseline_->error : 0](double error) {
    return before == 0 ? error : std::sqrt(std::max(error * error - before * before, 0.0));
  };
  const double limit = own_part(max_error_);
  const auto error_in = [&](const Outcome& outcome) {
    return own_part(measure::WorstError(outcome.accuracy.value_or(Accuracy())));
  };
  const auto error_of = [&, before = holds](measure::BlameSearch::Nodes nodes) {
    return Attempt(model, groups, HoldingAllBut(nodes, groups, before), /*measures=*/true).transform(error_in);
  };
  const auto give_up = [&](const char* remedy) {
    Accuracy accuracy = first.accuracy.value_or(Accuracy());
    accuracy.remedy = remedy;
    return Outcome{.accuracy = std::move(accuracy)};
  };
  if (WHITTLE_TRY(error_of({})) > limit) {
    return give_up(options_.converts_io ? "its inputs and outputs alone lose that much, so leave out --convert-io"
                                        : "the model's own 16-bit values lose that much, so raise it");
  }
  measure::BlameSearch search(ConvertedNodes(groups, holds), error_in(first), error_of);
  // The search's estimate can miss, so it aims a little below the limit, and lower after each miss.
  for (double aim = 0.9 * limit;; aim *= 0.7) {
    const std::vector<const Node*> culprits = WHITTLE_TRY(search.BlameDownTo(aim));
    if (culprits.empty()) break;
    for (const Node* node : culprits) holds.Add(*node, "its rounding would take the error past --max-error");
    Outcome outcome = WHITTLE_TRY(Attempt(model, groups, holds, /*measures=*/true));
    if (!IsWorthWriting(outcome.conversion, first.conversion)) break;
    if (outcome.accuracy.value_or(Accuracy()).verdict == Verdict::kPassed) return outcome;
  }
  return give_up(calibration_.empty()
                     ? "no part of it is within that, so raise it, or give real inputs with --calibration"
                     : "no part of it is within that, so raise it");
}

}  // namespace whittle
