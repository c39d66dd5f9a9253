// Carries out --verify and `whittle verify`.
#pragma once

#include "core/job/job.h"
#include "core/verify/verifier.h"

namespace whittle {

// The numbers that say how far a result may be off.
Result<> CheckTolerances(const Options& options);

// The error for a verdict other than "passed".
Result<> Enforce(const Verification& verification, bool can_be_waived);

// Holds a job's result against its original.
class JobVerifier {
 public:
  // Reads the original and the sample, so that a sample that does not fit fails before any work.
  static Result<std::unique_ptr<JobVerifier>> Prepare(const Job& job);

  JobVerifier(const Job& job, ImportedModel analysed, runtime::ModelFiles original,
              std::optional<runtime::Feeds> sample);

  Result<Verification> Check(const runtime::ModelFiles& result) { return verifier_.Check(result); }
  // After Check: the result is wrong, and not merely unproven.
  bool IsResultFaulty(const Verification& verification) const;

  // After Check has found a faulty result: whether this model is faulty too.
  Result<bool> IsFaulty(const runtime::ModelFiles& candidate) { return verifier_.IsFaulty(candidate); }

 private:
  ImportedModel analysed_;
  verify::Verifier verifier_;
};

}  // namespace whittle
