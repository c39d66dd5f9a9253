#include "core/job/job.h"

#include <fmt/format.h>

#include <future>
#include <ranges>

#include "core/api/precision.h"
#include "core/base/cancellation.h"
#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/job/bisect.h"
#include "core/job/producer.h"
#include "core/job/stages.h"
#include "core/job/verification.h"
#include "core/onnx/locations.h"
#include "core/ops/op_def.h"

namespace whittle {
namespace {

// Hashing is slower than copying, so it runs beside it. Few bytes are not worth a thread.
std::future<Result<>> Alongside(int64_t bytes, std::function<Result<>()> hash) {
  constexpr int64_t kFewBytes = int64_t{1} << 20;
  return std::async(bytes > kFewBytes ? std::launch::async : std::launch::deferred, std::move(hash));
}

// What a job's results share: its files, the devices, and the original's outputs.
class JobRun {
 public:
  JobRun(const Job& job, Backends& backends, Observer& observer)
      : job_(job), backends_(backends), observer_(observer) {}

  Result<Summary> Produce(const Options& options) {
    WHITTLE_TRY(CheckOptions(options, *job_.catalogue));
    Producer producer(job_, options, backends_, observer_);
    Summary& summary = producer.summary();
    NamedFiles files;
    summary.import_duration = WHITTLE_TRY(Timed(Stage::kImporting, [&] { return Import(producer); }));
    if (options.device == Device::kOpenCl || options.device == Device::kGpu)
      WHITTLE_TRY(backends_.Demand(*options.device));
    summary.optimize_duration = WHITTLE_TRY(Timed(Stage::kOptimizing, [&] { return producer.Rewrite(); }));
    const bool converts = options.precision != Precision::kSame;
    if (converts) WHITTLE_TRY(Convert(producer));
    summary.export_duration = WHITTLE_TRY(Timed(Stage::kExporting, [&] { return Export(producer, files); }));
    if (summary.options.verifies && !converts) WHITTLE_TRY(Verify(producer, files));
    return std::move(summary);
  }

 private:
  Result<Duration> Timed(Stage stage, const std::function<Result<>()>& step) {
    WHITTLE_TRY(CheckNotCancelled(job_.stop_token));
    observer_.OnStage(stage);
    const Stopwatch stopwatch;
    WHITTLE_TRY(step());
    return stopwatch.elapsed();
  }

  Result<> Import(Producer& producer) {
    WHITTLE_TRY(producer.Import());
    if (producer.summary().options.verifies && !verifier_) verifier_ = WHITTLE_TRY(JobVerifier::Prepare(job_));
    return {};
  }

  // Verification judges the lossless rewrites alone, so it comes first.
  Result<> Convert(Producer& producer) {
    Summary& summary = producer.summary();
    if (summary.options.verifies)
      WHITTLE_TRY(Verify(producer, WHITTLE_TRY(WriteToScratch(WHITTLE_TRY(producer.EncodeToVerify()), job_))));
    const Stopwatch stopwatch;
    const Result<> converted = producer.Convert();
    summary.optimize_duration += stopwatch.elapsed();
    if (!converted && summary.accuracy && summary.accuracy->verdict != Verdict::kPassed) observer_.OnRejection(summary);
    return converted;
  }

  Result<> Export(Producer& producer, NamedFiles& files) {
    const EncodedModel encoded = WHITTLE_TRY(producer.Encode());
    Summary& summary = producer.summary();
    const bool is_dry_run = summary.options.is_dry_run;
    std::vector<std::future<Result<>>> hashed;
    if (job_.digests == Digests::kOfAll)
      hashed.push_back(
          Alongside(producer.working().size_bytes, [&] { return HashInputs(producer.working(), summary.input); }));
    if (job_.digests != Digests::kNone && !is_dry_run)
      hashed.push_back(Alongside(encoded.size_bytes, [&] { return HashResults(encoded, summary.output); }));
    if (!is_dry_run) files = WHITTLE_TRY(WriteFiles(encoded, job_.create_file, job_.stop_token));
    if (is_dry_run && summary.options.verifies && !summary.conversion)
      files = WHITTLE_TRY(WriteToScratch(encoded, job_));
    for (std::future<Result<>>& each : hashed) WHITTLE_TRY(each.get());
    return {};
  }

  Result<> HashInputs(const ImportedModel& input, ModelSummary& summary) const {
    summary.files.front().sha256 = WHITTLE_TRY(Sha256Of(*job_.model, job_.stop_token));
    for (auto&& [file, data] : std::views::zip(std::views::drop(summary.files, 1), input.data_files))
      file.sha256 = WHITTLE_TRY(Sha256Of(*data.file, job_.stop_token));
    return {};
  }

  Result<> HashResults(const EncodedModel& encoded, ModelSummary& summary) const {
    for (auto&& [file, result] : std::views::zip(summary.files, encoded.files))
      file.sha256 = WHITTLE_TRY(result.contents.Digest(job_.stop_token));
    return {};
  }

  // It runs the files as they were written, which are the caller's to throw away if it fails.
  Result<> Verify(Producer& producer, const NamedFiles& files) {
    observer_.OnStage(Stage::kVerifying);
    Summary& summary = producer.summary();
    Verification& verification = summary.verification.emplace(WHITTLE_TRY(verifier_->Check(AsModelFiles(files))));
    if (verification.verdict == Verdict::kPassed) return {};
    const bool is_faulty = verifier_->IsResultFaulty(verification);
    if (!is_faulty && summary.options.allows_unverified) {
      producer.OnWarning(
          {.code = "NOT_VERIFIED", .message = "the answers were not checked, since " + verification.reason()});
      return {};
    }
    // The verdict stands whatever becomes of the search, which takes long and needs disk.
    observer_.OnRejection(summary);
    if (is_faulty)
      verification.culprits =
          FindCulprits(job_, producer.Request(), *verifier_, backends_).value_or(std::vector<Culprit>());
    if (!verification.culprits.empty()) observer_.OnRejection(summary);
    return Enforce(verification, /*can_be_waived=*/!is_faulty);
  }

  const Job& job_;
  Backends& backends_;
  Observer& observer_;
  std::unique_ptr<JobVerifier> verifier_;
};

Result<> CheckConversionOptions(const Options& options) {
  if (!Narrows(options) && (options.max_error || !options.calibration_file.empty())) {
    return Fail(Reason::kOptionInvalid,
                "--max-error and --calibration are for a result that loses precision; give --dtype fp16 or bf16 too");
  }
  if (options.precision == Precision::kSame && (options.converts_io || !options.keep_precision.empty()))
    return Fail(Reason::kOptionInvalid, "--convert-io and --keep-precision are for a conversion; give --dtype too");
  return {};
}

}  // namespace

bool IsSafeDataFileName(const std::string& name) {
  return !name.empty() && name == CanonicalLocation(name) && name != kResultModelName && name != "." && name != ".." &&
         !name.starts_with('/') && !name.starts_with("../") && !name.ends_with('/') && !name.contains('\0');
}

Result<> CheckOptions(const Options& options, const Catalogue& catalogue) {
  WHITTLE_TRY(SelectPasses(catalogue, options));
  if (options.max_growth_bytes.value_or(0) < 0)
    return Fail(Reason::kOptionInvalid, "the growth limit is negative; give 0 or more");
  if (options.opset && (*options.opset < 1 || *options.opset > ops::kNewestOpset)) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("opset {} is not known; give --opset at most {}", *options.opset, ops::kNewestOpset));
  }
  WHITTLE_TRY(CheckTolerances(options));
  WHITTLE_TRY(CheckConversionOptions(options));
  if (!IsSafeDataFileName(options.data_file_name)) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("a result cannot have a data file named {}; give a plain name, such as "
                            "model.onnx.data",
                            Quoted(options.data_file_name)));
  }
  return {};
}

Result<Summary> RunJob(const Job& job, Backends& backends, Observer& observer) {
  try {
    return JobRun(job, backends, observer).Produce(job.options);
  } catch (const std::bad_alloc&) {
    return Fail(Reason::kMemoryLimit, "the job ran out of memory; give it more, or use --skip materialize");
  } catch (const std::exception& error) {
    return Fail(
        Reason::kInvariantBroken,
        fmt::format("Whittle has a bug: {}; please report it, and meanwhile try --skip", Printable(error.what(), 500)));
  }
}

}  // namespace whittle
