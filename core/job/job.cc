#include "core/job/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>
#include <ranges>

#include "core/api/precision.h"
#include "core/api/variants.h"
#include "core/base/cancellation.h"
#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/job/bisect.h"
#include "core/job/producer.h"
#include "core/job/stages.h"
#include "core/job/verification.h"

namespace whittle {
namespace {

// Hashing is slower than copying, so it runs beside it. Few bytes are not worth a thread.
std::future<Result<>> Alongside(int64_t bytes, std::function<Result<>()> hash) {
  constexpr int64_t kFewBytes = int64_t{1} << 20;
  return std::async(bytes > kFewBytes ? std::launch::async : std::launch::deferred, std::move(hash));
}

// Any other error is one of the job's files, its machine or its caller, and the next variant would meet it too.
bool CostsOneVariant(const Error& error) {
  constexpr std::array kReasons = {Reason::kOptionInvalid,           Reason::kModelInvalid,
                                   Reason::kModelTooLarge,           Reason::kVerificationFailed,
                                   Reason::kVerificationUnsupported, Reason::kMemoryLimit};
  return std::ranges::contains(kReasons, error.reason);
}

// What a job's results share: its files, the devices, and the original's outputs.
class JobRun {
 public:
  JobRun(const Job& job, Backends& backends, Observer& observer)
      : job_(job), backends_(backends), observer_(observer) {}

  Result<Summary> Run() {
    const Options& options = job_.options;
    WHITTLE_TRY(CheckOptions(options, *job_.catalogue));
    Producer producer(job_, options, backends_, observer_);
    Summary& summary = producer.summary();
    summary.import_duration = WHITTLE_TRY(Timed(Stage::kImporting, [&] { return Import(producer); }));
    if (options.device == Device::kOpenCl || options.device == Device::kGpu)
      WHITTLE_TRY(backends_.Demand(*options.device));
    WHITTLE_TRY(Rewrite(producer));
    if (!options.variants.empty()) return ProduceVariants(producer);
    // Verification judges the lossless rewrites alone.
    const bool verifies_files = summary.options.verifies && !ChangesPrecision(options);
    if (summary.options.verifies && !verifies_files) WHITTLE_TRY(VerifyLossless(producer));
    if (ChangesPrecision(options)) WHITTLE_TRY(ChangePrecision(producer));
    const NamedFiles files =
        WHITTLE_TRY(Export(producer, WHITTLE_TRY(Encode(producer)), /*needs_files=*/verifies_files));
    if (verifies_files) WHITTLE_TRY(Verify(producer, files));
    return std::move(summary);
  }

 private:
  Result<Summary> ProduceVariants(Producer& shared) {
    if (shared.summary().options.verifies) WHITTLE_TRY(VerifyLossless(shared));
    if (job_.wants_digests) WHITTLE_TRY(HashInputs(shared.working(), shared.summary().input));
    Summary all{
        .version = shared.summary().version, .options = shared.summary().options, .input = shared.summary().input};
    for (size_t place = 0; place < job_.options.variants.size(); ++place) {
      observer_.OnVariant(job_.options.variants[place]);
      Producer producer(job_, OptionsOfVariant(job_.options, place), backends_, observer_);
      const Result<EncodedModel> encoded = MakeVariant(producer, shared, job_.options.variants[place]);
      if (!encoded && !CostsOneVariant(encoded.error())) return std::unexpected(encoded.error());
      if (encoded) WHITTLE_TRY(Export(producer, *encoded, /*needs_files=*/false));
      if (!encoded) producer.summary().failure = encoded.error();
      all.variants.push_back(std::move(producer.summary()));
    }
    const auto has_failed = [](const Summary& variant) { return variant.failure.has_value(); };
    if (!std::ranges::all_of(all.variants, has_failed)) return all;
    const Error first = all.variants.front().failure.value_or(Error());
    return Fail(first.reason, "no variant was made; " + all.variants.front().variant + ": " + first.message);
  }

  // All that can fail for one variant alone, before any file of it is made.
  Result<EncodedModel> MakeVariant(Producer& producer, const Producer& shared, const std::string& name) {
    Summary& summary = producer.summary();
    const Result<> continued = producer.Continue(shared);
    summary.variant = name;
    WHITTLE_TRY(continued);
    if (producer.HasRewritesLeft()) {
      WHITTLE_TRY(Rewrite(producer));
      if (summary.options.verifies) WHITTLE_TRY(VerifyLossless(producer));
    }
    if (ChangesPrecision(summary.options)) WHITTLE_TRY(ChangePrecision(producer));
    return Encode(producer);
  }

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

  Result<> Rewrite(Producer& producer) {
    producer.summary().optimize_duration += WHITTLE_TRY(Timed(Stage::kOptimizing, [&] { return producer.Rewrite(); }));
    return {};
  }

  Result<> VerifyLossless(Producer& producer) {
    return Verify(producer, WHITTLE_TRY(WriteToScratch(WHITTLE_TRY(producer.EncodeToVerify()), job_)));
  }

  Result<> ChangePrecision(Producer& producer) {
    Summary& summary = producer.summary();
    const Stopwatch stopwatch;
    const Result<> changed = producer.ChangePrecision();
    summary.optimize_duration += stopwatch.elapsed();
    if (!changed && summary.accuracy && summary.accuracy->verdict != Verdict::kPassed) observer_.OnRejection(summary);
    return changed;
  }

  Result<EncodedModel> Encode(Producer& producer) {
    WHITTLE_TRY(CheckNotCancelled(job_.stop_token));
    observer_.OnStage(Stage::kExporting);
    const Stopwatch stopwatch;
    Result<EncodedModel> encoded = producer.Encode();
    producer.summary().export_duration = stopwatch.elapsed();
    return encoded;
  }

  // A job that creates no files, and `needs_files`, has them in the scratch file.
  Result<NamedFiles> Export(Producer& producer, const EncodedModel& encoded, bool needs_files) {
    const Stopwatch stopwatch;
    Summary& summary = producer.summary();
    const bool is_dry_run = summary.options.is_dry_run;
    std::vector<std::future<Result<>>> hashed;
    if (job_.wants_digests && summary.variant.empty())
      hashed.push_back(
          Alongside(producer.working().size_bytes, [&] { return HashInputs(producer.working(), summary.input); }));
    if (job_.wants_digests && !is_dry_run)
      hashed.push_back(Alongside(encoded.size_bytes, [&] { return HashResults(encoded, summary.output); }));
    NamedFiles files;
    if (!is_dry_run && job_.create_file) files = WHITTLE_TRY(WriteFiles(encoded, job_.create_file, job_.stop_token));
    if (!is_dry_run && job_.take_file) WHITTLE_TRY(HandOver(encoded, summary.output));
    if (files.empty() && needs_files) files = WHITTLE_TRY(WriteToScratch(encoded, job_));
    for (std::future<Result<>>& each : hashed) WHITTLE_TRY(each.get());
    summary.export_duration += stopwatch.elapsed();
    return files;
  }

  Result<> HandOver(const EncodedModel& encoded, ModelSummary& summary) const {
    for (auto&& [file, result] : std::views::zip(summary.files, encoded.files))
      file.sha256 = WHITTLE_TRY(job_.take_file(result.contents));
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

}  // namespace

Result<Summary> RunJob(const Job& job, Backends& backends, Observer& observer) {
  try {
    return JobRun(job, backends, observer).Run();
  } catch (const std::bad_alloc&) {
    return Fail(Reason::kMemoryLimit, "the job ran out of memory; give it more, or use --skip materialize");
  } catch (const std::exception& error) {
    return Fail(
        Reason::kInvariantBroken,
        fmt::format("Whittle has a bug: {}; please report it, and meanwhile try --skip", Printable(error.what(), 500)));
  }
}

}  // namespace whittle
