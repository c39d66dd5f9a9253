// Carries out --verify and `whittle verify`.
#pragma once

#include "core/pipeline/job.h"
#include "core/pipeline/optimize.h"
#include "core/verify/verifier.h"

namespace whittle {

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

  // After Check has found a faulty result: runs the passes again and again, and halves the rewrites to find the
  // first that spoils it. Then does the same without that rule, until the result is sound.
  Result<std::vector<Culprit>> FindCulprits(OptimizeRequest request, Backends& backends);

 private:
  struct Probe {
    bool is_faulty = false;
    std::vector<Culprit> rewrites;  // Of the whole run.
  };

  // Judges the model as it is after so many rewrites, or else at the end.
  Result<Probe> TryAfter(std::optional<size_t> rewrites, const OptimizeRequest& request, Backends& backends);

  const Job& job_;
  ImportedModel analysed_;
  verify::Verifier verifier_;
};

}  // namespace whittle
