#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/api/findings.h"
#include "core/api/options.h"
#include "core/verify/compare.h"
#include "core/verify/trials.h"

namespace whittle::verify {

using runtime::ModelFiles, runtime::RunResult;

// Empty if a caller of the original can call the candidate.
std::string FindInterfaceMismatch(const Graph& original, const Graph& candidate, bool ignores_float_types = false);

// Compares models with one original, by running them.
class Verifier {
 public:
  struct Request {
    ModelFiles original;
    // The same, imported and with its facts inferred.
    Model& analysed;
    std::optional<Feeds> sample;
    // Its tolerances and numerics count.
    Options options;
    // The candidate is made by this job, so other options can change it.
    bool is_own_result = true;
    std::stop_token stop_token;
  };

  explicit Verifier(Request request);

  // The runtime's refusals are no errors: they make the verdict "not checked".
  Result<Verification> Check(const ModelFiles& candidate);

  // True if Check found that the runtime runs the original and refuses the candidate, for no lack of its own.
  bool candidate_is_broken() const { return candidate_is_broken_; }

  // After Check has failed or found a broken candidate: whether that holds for this one too, on the same inputs.
  Result<bool> IsFaulty(const ModelFiles& candidate);

 private:
  using Deviations = std::vector<Deviation>;  // By output, over all trials.

  Result<Verification> Judge(const ModelFiles& candidate);
  // Nothing if all is well, and otherwise why the original cannot be tried.
  Result<std::optional<Obstacle>> PrepareTrials(const Model& candidate);
  // One list of outputs for each trial.
  Result<RunResult<std::vector<std::vector<OutputValue>>>> RunTrials(const ModelFiles& files,
                                                                     const runtime::SessionOptions& options) const;
  Result<RunResult<Deviations>> Measure(const ModelFiles& files, const runtime::SessionOptions& options) const;
  // A candidate is judged as it lies. The original need only give its outputs.
  runtime::SessionOptions OptionsForOriginal(bool jitters = false) const;
  // Widens the tolerances by how far rounding moves the original's own outputs.
  Result<> MeasureNoise();
  // Runs the original afresh, twice. True if that changed the trials.
  Result<bool> KeepTrialsThatRepeat();
  Result<runtime::RunResult<>> RefreshOutputs();
  // Empty if the candidate loads as it would be deployed, or if the original does not either.
  Result<std::string> FindRefusalOfDefaultSession(const ModelFiles& candidate) const;
  Result<Verification> JudgeDeviations(const runtime::ModelFiles& candidate,
                                       const runtime::RunResult<Deviations>& deviations);
  OutputCheck CheckOutput(size_t output, const Deviation& deviation) const;
  Verification CombineOutputs(std::vector<OutputCheck> outputs) const;
  Verification ConcludeFrom(const OutputCheck& output) const;
  const char* RemedyForInputs() const;

  Request request_;
  std::vector<std::string> outputs_;
  Tolerance tolerance_;
  runtime::SessionOptions session_options_;
  std::string runtime_version_;
  Trials trials_;
  std::vector<std::string> vacuities_;
  Deviations noise_;
  bool candidate_is_broken_ = false;
  bool fails_default_session_ = false;
};

}  // namespace whittle::verify
