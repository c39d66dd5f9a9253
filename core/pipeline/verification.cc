#include "core/pipeline/verification.h"

#include <fmt/ranges.h>

#include <ranges>

#include "core/pipeline/cut.h"
#include "core/pipeline/fixed_sizes.h"
#include "core/pipeline/stages.h"
#include "core/verify/sample.h"

namespace whittle {
namespace {

// Outside the model's file, weights need not be parsed.
Result<EncodedModel> EncodeForRuntime(const Model& model) {
  return EncodeModel(model, {.weights = Weights::kExternal, .data_file_name = "weights"});
}

// Lists the rewrites of a run, and keeps the model as it is after one of them. An encoded model holds ranges of
// files, which stay as they are while the passes go on.
class Watcher final : public Observer {
 public:
  Watcher(const Model& model, std::optional<size_t> moment) : model_(model), moment_(moment) {}

  void OnRewrite(std::string_view rule_name, const Node& root) override {
    rewrites_.push_back({.rule_name = std::string(rule_name), .node = Describe(root)});
    if (rewrites_.size() == moment_) snapshot_ = EncodeForRuntime(model_);
  }

  const std::vector<Culprit>& rewrites() const { return rewrites_; }
  // If the moment never came, the model as it is now.
  Result<EncodedModel> TakeSnapshot() { return snapshot_ ? std::move(*snapshot_) : EncodeForRuntime(model_); }

 private:
  const Model& model_;
  std::optional<size_t> moment_;
  std::vector<Culprit> rewrites_;
  std::optional<Result<EncodedModel>> snapshot_;
};

std::string Blame(const std::vector<Culprit>& culprits) {
  return fmt::format("the rule {} first goes wrong at {}, so use --skip {}, and please report it",
                     culprits.front().rule_name, culprits.front().node,
                     fmt::join(std::views::transform(culprits, &Culprit::rule_name), ","));
}

}  // namespace

Result<> Enforce(const Verification& verification, bool can_be_waived) {
  if (verification.verdict == Verdict::kPassed) return {};
  const bool has_failed = verification.verdict == Verdict::kFailed;
  std::string reason = verification.reason;
  if (!verification.culprits.empty()) {
    reason = reason.substr(0, reason.rfind("; ")) + "; " + Blame(verification.culprits);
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
  WHITTLE_TRY(InferTypes(*analysed.model, job.scratch));
  std::optional<runtime::Feeds> sample;
  if (job.sample) sample = WHITTLE_TRY(verify::ReadSample(*job.sample, analysed.model->graph()));

  // The user's own files are the best witness, but a cut has other ends, and a new shape may override a declared one.
  runtime::ModelFiles original{.model = job.model, .open_data_file = job.open_data_file};
  if (Cuts(job.options) || !job.options.bindings.empty() || !job.options.input_shapes.empty()) {
    original = AsModelFiles(WHITTLE_TRY(WriteToScratch(WHITTLE_TRY(EncodeForRuntime(*analysed.model)), *job.scratch)));
  }
  return std::make_unique<JobVerifier>(job, std::move(analysed), std::move(original), std::move(sample));
}

JobVerifier::JobVerifier(const Job& job, ImportedModel analysed, runtime::ModelFiles original,
                         std::optional<runtime::Feeds> sample)
    : job_(job),
      analysed_(std::move(analysed)),
      verifier_({.original = std::move(original),
                 .analysed = *analysed_.model,
                 .sample = std::move(sample),
                 .options = job.options,
                 .is_own_result = job.create_file != nullptr}) {}

bool JobVerifier::IsResultFaulty(const Verification& verification) const {
  return verification.verdict == Verdict::kFailed || verifier_.candidate_is_broken();
}

Result<std::vector<Culprit>> JobVerifier::FindCulprits(OptimizeRequest request, Backends& backends) {
  constexpr size_t kMostCulprits = 4;
  std::vector<Culprit> culprits;
  while (CheckOptions(request.options)) {
    const Probe whole = WHITTLE_TRY(TryAfter(std::nullopt, request, backends));
    if (!whole.is_faulty) return culprits;
    if (culprits.size() == kMostCulprits) break;
    // If the model is faulty before any rewrite, or sound after all of them, no rule is to blame.
    if (WHITTLE_TRY(TryAfter(0, request, backends)).is_faulty) break;
    size_t sound = 0;
    size_t faulty = whole.rewrites.size() + 1;
    while (faulty - sound > 1) {
      const size_t middle = (sound + faulty) / 2;
      (WHITTLE_TRY(TryAfter(middle, request, backends)).is_faulty ? faulty : sound) = middle;
    }
    if (faulty > whole.rewrites.size()) break;
    request.options.skip.push_back(culprits.emplace_back(whole.rewrites[faulty - 1]).rule_name);
  }
  // Skipping these would not help, as when the tolerance is tighter than any rounding.
  return std::vector<Culprit>();
}

Result<JobVerifier::Probe> JobVerifier::TryAfter(std::optional<size_t> rewrites, const OptimizeRequest& request,
                                                 Backends& backends) {
  const int64_t scratch_size = job_.scratch->size();
  const ImportedModel imported = WHITTLE_TRY(ImportCut(job_));
  Watcher watcher(*imported.model, rewrites);
  if (rewrites == 0) {
    WHITTLE_TRY(ApplyRequestOnly(*imported.model, request, backends, /*lowers_for_target=*/false));
  } else {
    WHITTLE_TRY(Optimize(*imported.model, request, backends, watcher));
  }
  const EncodedModel encoded = WHITTLE_TRY(watcher.TakeSnapshot());
  Probe probe{.rewrites = watcher.rewrites()};
  probe.is_faulty = WHITTLE_TRY(verifier_.IsFaulty(AsModelFiles(WHITTLE_TRY(WriteToScratch(encoded, *job_.scratch)))));
  WHITTLE_TRY(job_.scratch->Truncate(scratch_size));
  return probe;
}

}  // namespace whittle
