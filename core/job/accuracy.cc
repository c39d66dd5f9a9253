#include "core/job/accuracy.h"

#include <algorithm>

#include "core/interface/fixed_sizes.h"
#include "core/job/stages.h"
#include "core/pipeline/optimize.h"
#include "core/verify/compare.h"
#include "core/verify/sample.h"
#include "core/verify/sizes.h"
#include "core/verify/verifier.h"

namespace whittle {
namespace {

// With its functions inlined, since no type is known inside one.
Result<ImportedModel> ImportToMeasure(const runtime::ModelFiles& files, const Job& job) {
  constexpr int64_t kRoomToInline = int64_t{1} << 28;
  ImportedModel imported = WHITTLE_TRY(ImportModel(files.model, files.open_data_file));
  Backends backends;
  Observer silent;
  const OptimizeRequest request{.options = {.device = Device::kCpu, .only = {"functions"}},
                                .max_growth_bytes = kRoomToInline,
                                .scratch = job.scratch,
                                .stop_token = job.stop_token};
  WHITTLE_TRY(Optimize(*imported.model, request, backends, silent));
  return imported;
}

// The coarsest 16-bit type that only the candidate has.
std::optional<DType> AddedHalf(const Model& original, const Model& candidate) {
  for (const DType half : {DType::kBfloat16, DType::kFloat16}) {
    if (verify::TypesIn(candidate).contains(half) && !verify::TypesIn(original).contains(half)) return half;
  }
  return std::nullopt;
}

int64_t CountFixedSizes(const Value& input) {
  return input.shape() == nullptr
             ? -1
             : std::ranges::count_if(*input.shape(), [](const Dim& size) { return size.number().has_value(); });
}

Result<measure::Meter::Inputs> InputsFor(Model& original, Model& candidate, const Job& job) {
  // The original's layers tell best what to make up. But the candidate's sizes may have been fixed.
  const std::vector own = verify::RequiredInputs(original.graph());
  const std::vector other = verify::RequiredInputs(candidate.graph());
  const auto has_same_shape = [](const Value* a, const Value* b) { return CountFixedSizes(*a) == CountFixedSizes(*b); };
  const bool is_narrower = own.size() == other.size() && !std::ranges::equal(own, other, has_same_shape);
  measure::Meter::Inputs inputs{.interface = is_narrower && !FixesSizes(job.options) ? candidate : original,
                                .flag = "--sample"};
  if (FixesSizes(job.options)) {
    WHITTLE_TRY(FixSizes(original, job.options));
    WHITTLE_TRY(InferTypes(original, job.scratch, job.stop_token));
  }
  if (!job.options.sample_file.empty())
    inputs.sample =
        WHITTLE_TRY(verify::ReadSample(*WHITTLE_TRY(job.open_attachment(job.options.sample_file)), original.graph()));
  return inputs;
}

Result<Accuracy> MeasureAgainst(Model& original, Model& candidate, double max_error, const Job& job,
                                Observer& observer) {
  const std::string mismatch =
      verify::FindInterfaceMismatch(original.graph(), candidate.graph(), /*ignores_float_types=*/true);
  if (!mismatch.empty()) {
    return Accuracy{.verdict = Verdict::kFailed,
                    .cause = mismatch,
                    .remedy = "check that these are the two models that you mean",
                    .max_error = max_error};
  }
  measure::Meter meter(SurroundingsOf(job, observer));
  if (const auto obstacle = WHITTLE_TRY(meter.RunOriginal(original, WHITTLE_TRY(InputsFor(original, candidate, job)))))
    return Accuracy{.cause = obstacle->cause, .remedy = obstacle->remedy, .max_error = max_error};
  Accuracy accuracy = WHITTLE_TRY(meter.Measure(candidate, max_error));
  if (accuracy.verdict == Verdict::kFailed) {
    accuracy.remedy = std::string("make it with `whittle optimize --dtype` or `--quantize`, with this --max-error") +
                      (accuracy.has_real_inputs ? ", and these inputs as --calibration" : "");
  }
  return accuracy;
}

}  // namespace

double DefaultMaxError(DType half) { return half == DType::kBfloat16 ? 0.1 : 0.02; }

Accuracy Unmeasured(const verify::Obstacle& obstacle, double max_error) {
  return {.cause = obstacle.cause,
          .remedy = (obstacle.remedy == verify::kCheckElsewhere ? "" : obstacle.remedy + ", or ") +
                    "use --allow-unverified to go by analysis alone (unless a server requires verification)",
          .max_error = max_error};
}

measure::Meter::Surroundings SurroundingsOf(const Job& job, Observer& observer) {
  return {.store = [&job](const EncodedModel& encoded) { return WriteToScratch(encoded, job).transform(AsModelFiles); },
          .scratch = job.scratch,
          .observer = observer,
          .stop_token = job.stop_token};
}

Result<> Enforce(const Accuracy& accuracy) {
  if (accuracy.verdict == Verdict::kPassed) return {};
  if (accuracy.verdict == Verdict::kFailed)
    return Fail(Reason::kVerificationFailed, "too much is lost: " + accuracy.reason());
  return Fail(Reason::kVerificationUnsupported, "the loss was not measured: " + accuracy.reason());
}

Result<std::optional<Accuracy>> MeasureIfLossy(const Job& job, const runtime::ModelFiles& result, Observer& observer) {
  const Options& options = job.options;
  const bool has_tolerance = options.relative_tolerance || options.absolute_tolerance;
  if (has_tolerance && options.max_error)
    return Fail(Reason::kOptionInvalid,
                "--max-error judges whole outputs, and --rtol and --atol each element; give one or the other");
  if (has_tolerance) return std::nullopt;
  const ImportedModel original = WHITTLE_TRY(ImportToMeasure({job.model, job.open_data_file}, job));
  const ImportedModel candidate = WHITTLE_TRY(ImportToMeasure(result, job));
  if (const std::optional<DType> half = AddedHalf(*candidate.model, *original.model)) {
    observer.OnWarning({.code = "ORIGINAL_IS_NARROWER",
                        .message = "the first model computes in " + NameOf(*half) +
                                   ", and its values are not rounded here; to judge it, give it second"});
  }
  const std::optional<DType> half = AddedHalf(*original.model, *candidate.model);
  if (!half && !options.max_error) return std::nullopt;
  const double max_error = options.max_error.value_or(DefaultMaxError(half.value_or(DType::kFloat16)));
  return MeasureAgainst(*original.model, *candidate.model, max_error, job, observer);
}

}  // namespace whittle
