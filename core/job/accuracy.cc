#include "core/job/accuracy.h"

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

}  // namespace

double DefaultMaxError(DType half) { return half == DType::kBfloat16 ? 0.1 : 0.02; }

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

Result<std::optional<Accuracy>> MeasureIfLossy(const Job& job, const runtime::ModelFiles& files) {
  const Options& options = job.options;
  const bool has_tolerance = options.relative_tolerance || options.absolute_tolerance;
  if (has_tolerance && options.max_error)
    return Fail(Reason::kOptionInvalid,
                "--max-error judges whole outputs, and --rtol and --atol each element; give one or the other");
  if (has_tolerance) return std::nullopt;
  const ImportedModel original = WHITTLE_TRY(ImportToMeasure({job.model, job.open_data_file}, job));
  const ImportedModel candidate = WHITTLE_TRY(ImportToMeasure(files, job));
  const std::optional<DType> half = AddedHalf(*original.model, *candidate.model);
  if (!half && !options.max_error) return std::nullopt;
  const double max_error = options.max_error.value_or(DefaultMaxError(half.value_or(DType::kFloat16)));
  if (std::string mismatch = verify::FindInterfaceMismatch(original.model->graph(), candidate.model->graph(),
                                                           /*ignores_float_types=*/true);
      !mismatch.empty()) {
    return Accuracy{.verdict = Verdict::kFailed,
                    .cause = std::move(mismatch),
                    .remedy = "check that these are the two models that you mean",
                    .max_error = max_error};
  }
  // The candidate's sizes may have been fixed, and it may have dropped an input.
  const bool has_all_inputs =
      verify::RequiredInputs(candidate.model->graph()).size() == verify::RequiredInputs(original.model->graph()).size();
  measure::Meter::Inputs inputs{.interface =
                                    has_all_inputs && !FixesSizes(options) ? *candidate.model : *original.model};
  if (FixesSizes(options)) {
    WHITTLE_TRY(FixSizes(*original.model, options));
    WHITTLE_TRY(InferTypes(*original.model, job.scratch, job.stop_token));
  }
  if (!options.sample_file.empty())
    inputs.sample = WHITTLE_TRY(
        verify::ReadSample(*WHITTLE_TRY(job.open_attachment(options.sample_file)), original.model->graph()));

  Observer silent;
  measure::Meter meter(SurroundingsOf(job, silent));
  if (const std::optional<verify::Obstacle> obstacle = WHITTLE_TRY(meter.RunOriginal(*original.model, inputs))) {
    return Accuracy{
        .cause = obstacle->cause,
        .remedy = obstacle->remedy.empty() ? "give inputs on which it runs with --sample" : obstacle->remedy,
        .max_error = max_error};
  }
  Accuracy accuracy = WHITTLE_TRY(meter.Measure(*candidate.model, max_error));
  if (accuracy.verdict == Verdict::kFailed)
    accuracy.remedy = "convert the original again, with `whittle optimize --dtype`";
  return accuracy;
}

}  // namespace whittle
