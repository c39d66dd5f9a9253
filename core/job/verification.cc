#include "core/job/verification.h"

#include <fmt/ranges.h>

#include <cmath>
#include <ranges>

#include "core/interface/cut.h"
#include "core/interface/fixed_sizes.h"
#include "core/job/stages.h"
#include "core/pipeline/optimize.h"
#include "core/verify/sample.h"

namespace whittle {
namespace {

std::string Blame(const std::vector<Culprit>& culprits) {
  return fmt::format("the rule {} first goes wrong at {}, so use --skip {}, and please report it",
                     culprits.front().rule_name, culprits.front().node,
                     fmt::join(std::views::transform(culprits, &Culprit::rule_name), ","));
}

}  // namespace

Result<> CheckTolerances(const Options& options) {
  for (const double tolerance : {options.relative_tolerance.value_or(0), options.absolute_tolerance.value_or(0)}) {
    if (tolerance < 0 || !std::isfinite(tolerance))
      return Fail(Reason::kOptionInvalid, "a tolerance is negative or no number; give --rtol and --atol 0 or more");
  }
  if (options.max_error.value_or(0) >= 0 && std::isfinite(options.max_error.value_or(0))) return {};
  return Fail(Reason::kOptionInvalid, "the largest error is negative or no number; give --max-error 0 or more");
}

Result<> Enforce(const Verification& verification, bool can_be_waived) {
  if (verification.verdict == Verdict::kPassed) return {};
  const bool has_failed = verification.verdict == Verdict::kFailed;
  std::string reason = verification.reason();
  if (!verification.culprits.empty()) {
    reason = verification.cause + "; " + Blame(verification.culprits);
  } else if (can_be_waived) {
    reason += ", or use --allow-unverified (unless a server requires verification)";
  }
  return Fail(has_failed ? Reason::kVerificationFailed : Reason::kVerificationUnsupported,
              fmt::format("{}: {}", has_failed ? "the answers differ" : "the answers were not checked", reason));
}

Result<std::unique_ptr<JobVerifier>> JobVerifier::Prepare(const Job& job) {
  ImportedModel analysed = WHITTLE_TRY(ImportCut(job));
  if (job.options.freezes_initializers) analysed.model->FreezeDefaults();
  if (FixesSizes(job.options)) WHITTLE_TRY(FixSizes(*analysed.model, job.options));
  WHITTLE_TRY(InferTypes(*analysed.model, job.scratch, job.stop_token));
  std::optional<runtime::Feeds> sample;
  if (!job.options.sample_file.empty())
    sample = WHITTLE_TRY(
        verify::ReadSample(*WHITTLE_TRY(job.open_attachment(job.options.sample_file)), analysed.model->graph()));

  // The user's own files are the best witness, but a cut has other ends, and a new shape may override a declared one.
  runtime::ModelFiles original{.model = job.model, .open_data_file = job.open_data_file};
  if (Cuts(job.options) || job.options.keeps_last_token || !job.options.bindings.empty() ||
      !job.options.input_shapes.empty()) {
    original = AsModelFiles(WHITTLE_TRY(WriteToScratch(WHITTLE_TRY(EncodeForRuntime(*analysed.model)), job)));
  }
  return std::make_unique<JobVerifier>(job, std::move(analysed), std::move(original), std::move(sample));
}

JobVerifier::JobVerifier(const Job& job, ImportedModel analysed, runtime::ModelFiles original,
                         std::optional<runtime::Feeds> sample)
    : analysed_(std::move(analysed)),
      verifier_({.original = std::move(original),
                 .analysed = *analysed_.model,
                 .sample = std::move(sample),
                 .options = job.options,
                 .is_own_result = job.create_file || job.take_file,
                 .stop_token = job.stop_token}) {}

bool JobVerifier::IsResultFaulty(const Verification& verification) const {
  return verification.verdict == Verdict::kFailed || verifier_.candidate_is_broken();
}

}  // namespace whittle
