#include "core/verify/verifier.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/report.h"
#include "core/base/text.h"
#include "core/tensor/numbers.h"
#include "core/verify/sizes.h"
#include "core/verify/vacuity.h"

namespace whittle::verify {
namespace {

using runtime::Session;

// One sample of the noise can fall short of another by a few times.
constexpr double kNoiseMargin = 4;

constexpr const char* kCheckElsewhere = "check it in the runtime that will serve it";
constexpr std::string_view kUnstable =
    "cannot be compared, since a change in the last bits of the original's own weights moves it as far";

Verification Conclusion(Verdict verdict, std::string reason) {
  return {.verdict = verdict, .reason = std::move(reason)};
}

Tolerance ToleranceFor(const Model& model, const Options& options) {
  Tolerance tolerance = UsualTolerance(model);
  // Widened, a constant that was folded in bfloat16 is no longer what the nodes would give.
  if (options.numerics == Numerics::kExact && !UsesBfloat16(model)) tolerance = {};
  if (!options.relative_tolerance && !options.absolute_tolerance) return tolerance;
  const double relative = options.relative_tolerance.value_or(tolerance.relative);
  return {.relative = relative,
          .absolute = options.absolute_tolerance,
          .widest = relative,
          .is_quantized = tolerance.is_quantized};
}

// Empty if a caller of the original can call the candidate.
std::string FindMisfit(const Graph& original, const Graph& candidate) {
  const std::vector<const Value*> offered = RequiredInputs(original);
  for (const Value* input : RequiredInputs(candidate)) {
    const auto same = std::ranges::find(offered, input->name(), &Value::name);
    if (same == offered.end())
      return fmt::format("the result needs an input {} that the original does not", Quoted(input->name()));
    if (!AreCompatible((*same)->type(), input->type())) {
      return fmt::format("the input {} is {}, not {}", Quoted(input->name()), Printable(input->type().ToString()),
                         Printable((*same)->type().ToString()));
    }
  }
  for (const Port& port : original.ports()) {
    if (!std::ranges::contains(candidate.ports(), port.name, &Port::name))
      return "the result lacks the output " + Quoted(port.name);
  }
  return "";
}

std::multiset<std::string> RandomKeysOf(const Model& model) {
  std::multiset<std::string> keys;
  for (const Node* node : NodesEverywhere(model)) {
    if (runtime::MayBeRandom(node->op_type()) && node->output(0) != nullptr)
      keys.insert(runtime::RandomKey(node->operation().name, node->output(0)->name()));
  }
  return keys;
}

// One seed for all would hide two random nodes that were merged. But only a node that is known in both models can
// be given the same seed twice.
std::set<std::string> FindSharedRandomNodes(const Model& original, const Model& candidate) {
  const std::multiset<std::string> before = RandomKeysOf(original);
  const std::multiset<std::string> after = RandomKeysOf(candidate);
  std::set<std::string> shared(before.begin(), before.end());
  std::erase_if(shared, [&](const std::string& key) { return before.count(key) != 1 || after.count(key) != 1; });
  return shared;
}

Feeds Jittered(Feeds feeds) {
  for (auto& [name, tensor] : feeds) {
    if (!IsFloatingPoint(tensor.dtype())) continue;
    std::string bytes(tensor.bytes().view());
    Jitter(tensor.dtype(), bytes);
    tensor = Tensor(tensor.dtype(), tensor.shape(), Bytes(std::move(bytes)));
  }
  return feeds;
}

std::string ReasonFor(const OutputCheck& output) {
  if (output.verdict == Verdict::kNotChecked) {
    return fmt::format("the output '{}' {}; {}", output.name, output.remark,
                       output.remark == kUnstable ? "try --numerics exact" : "give real inputs with --sample");
  }
  const bool is_rounded = output.relative_tolerance > 0 && std::isfinite(output.largest_error);
  return fmt::format("in the output '{}', {}; {}", output.name, output.remark,
                     is_rounded ? "if that much is acceptable, give --rtol or --atol" : "keep the original");
}

// The first output that failed decides, or else the first that could not be checked.
Verification Conclude(std::vector<OutputCheck> outputs) {
  for (const Verdict verdict : {Verdict::kFailed, Verdict::kNotChecked}) {
    const auto output = std::ranges::find(outputs, verdict, &OutputCheck::verdict);
    if (output != outputs.end())
      return {.verdict = verdict, .reason = ReasonFor(*output), .outputs = std::move(outputs)};
  }
  return {.verdict = Verdict::kPassed, .outputs = std::move(outputs)};
}

}  // namespace

Verifier::Verifier(Request request)
    : request_(std::move(request)), tolerance_(ToleranceFor(request_.analysed, request_.options)) {
  for (const Port& port : request_.analysed.graph().ports()) outputs_.push_back(port.name);
  noise_.resize(outputs_.size());
}

Result<Verification> Verifier::Check(const ModelFiles& candidate) {
  const Stopwatch stopwatch;
  Verification verification = WHITTLE_TRY(Judge(candidate));
  for (const Trial& trial : trials_.compared) verification.trials.push_back(Describe(trial));
  verification.runtime_version = runtime_version_;
  verification.duration = stopwatch.elapsed();
  return verification;
}

Result<Verification> Verifier::Judge(const ModelFiles& candidate) {
  const ImportedModel imported = WHITTLE_TRY(ImportModel(candidate.model, candidate.open_data_file));
  if (const std::string misfit = FindMisfit(request_.analysed.graph(), imported.model->graph()); !misfit.empty()) {
    return Conclusion(Verdict::kFailed, misfit + "; check that these are the two models that you mean");
  }
  if (std::string obstacle = WHITTLE_TRY(PrepareTrials(*imported.model)); !obstacle.empty()) {
    return Conclusion(Verdict::kNotChecked, std::move(obstacle));
  }
  const RunResult<Deviations> deviations = WHITTLE_TRY(Measure(candidate, session_options_));
  if (!deviations) {
    candidate_is_broken_ = deviations.error().blames_model();
    return Conclusion(Verdict::kNotChecked, "ONNX Runtime runs the original and not the result (" +
                                                deviations.error().message + "); " + kCheckElsewhere);
  }
  const bool is_past_tolerance =
      std::ranges::any_of(*deviations, [](const Deviation& each) { return each.excess > 1; });
  if (is_past_tolerance && tolerance_.widest > tolerance_.relative) WHITTLE_TRY(MeasureNoise());
  std::vector<OutputCheck> checks;
  for (size_t output = 0; output < outputs_.size(); ++output)
    checks.push_back(CheckOutput(output, (*deviations)[output]));
  return Conclude(std::move(checks));
}

Result<std::string> Verifier::PrepareTrials(const Model& candidate) {
  if (outputs_.empty()) return "the model has no output; name one with --outputs";
  session_options_.seeded_apart = FindSharedRandomNodes(request_.analysed, candidate);
  {
    RunResult<Session> session = WHITTLE_TRY(Session::Load(request_.original, OptionsForOriginal()));
    if (!session) return "ONNX Runtime cannot load the original (" + session.error().message + "); " + kCheckElsewhere;
    runtime_version_ = session->runtime_version();
    auto trials = WHITTLE_TRY(FindTrials(
        {.original = request_.analysed, .candidate = candidate, .outputs = outputs_, .sample = request_.sample},
        *session));
    if (!trials) return trials.error();
    trials_ = std::move(*trials);
  }
  vacuities_ = FindVacuousOutputs(request_.analysed, trials_);
  if (RandomKeysOf(request_.analysed).empty()) return "";
  // A random node goes on from where its last run left off, so the search has spoilt this session's sequence.
  auto answers = WHITTLE_TRY(RunTrials(request_.original, OptionsForOriginal()));
  if (!answers) return "the original runs only by chance (" + answers.error().message + "); " + kCheckElsewhere;
  for (size_t i = 0; i < answers->size(); ++i) trials_.compared[i].answers = std::move((*answers)[i]);
  return "";
}

runtime::SessionOptions Verifier::OptionsForOriginal(bool jitters) const {
  return {.seeded_apart = session_options_.seeded_apart, .jitters = jitters, .embeds_small_tensors = true};
}

Result<RunResult<std::vector<std::vector<Answer>>>> Verifier::RunTrials(const ModelFiles& files,
                                                                        const runtime::SessionOptions& options) const {
  using Outcome = RunResult<std::vector<std::vector<Answer>>>;
  const ImportedModel imported = WHITTLE_TRY(ImportModel(files.model, files.open_data_file));
  const auto is_unknown = [&](const auto& feed) {
    return !std::ranges::contains(imported.model->graph().inputs(), feed.first, &Value::name);
  };
  RunResult<Session> session = WHITTLE_TRY(Session::Load(files, options));
  if (!session) return Outcome(std::unexpect, session.error());
  std::vector<std::vector<Answer>> all;
  for (const Trial& trial : trials_.compared) {
    Feeds feeds = options.jitters ? Jittered(trial.feeds) : trial.feeds;
    // An optimizer may drop an input that nothing reads.
    std::erase_if(feeds, is_unknown);
    RunResult<std::vector<Answer>> answers = WHITTLE_TRY(session->Run(feeds, outputs_));
    if (!answers) return Outcome(std::unexpect, answers.error());
    all.push_back(std::move(*answers));
  }
  return all;
}

Result<RunResult<Verifier::Deviations>> Verifier::Measure(const ModelFiles& files,
                                                          const runtime::SessionOptions& options) const {
  return WHITTLE_TRY(RunTrials(files, options)).transform([&](const std::vector<std::vector<Answer>>& answers) {
    Deviations deviations(outputs_.size());
    for (size_t trial = 0; trial < answers.size(); ++trial) {
      for (size_t output = 0; output < outputs_.size(); ++output) {
        deviations[output] = Worse(
            deviations[output], Compare(trials_.compared[trial].answers[output], answers[trial][output], tolerance_));
      }
    }
    return deviations;
  });
}

Result<> Verifier::MeasureNoise() {
  noise_ = WHITTLE_TRY(Measure(request_.original, OptionsForOriginal(/*jitters=*/true))).value_or(noise_);
  return {};
}

OutputCheck Verifier::CheckOutput(size_t output, const Deviation& deviation) const {
  const Deviation& noise = noise_[output];
  const bool may_widen = deviation.excess > 1 && noise.excess > 0 && std::isfinite(noise.excess);
  const double widening =
      may_widen ? std::clamp(kNoiseMargin * noise.excess, 1.0, tolerance_.widest / tolerance_.relative) : 1;
  // Where rounding flips a choice, any one element may differ, but not many more than it flips.
  const bool is_noise = deviation.excess <= kNoiseMargin * noise.excess &&
                        (std::isfinite(noise.excess) || deviation.share_off <= kNoiseMargin * noise.share_off);
  OutputCheck check{.name = Printable(outputs_[output]),
                    .largest_error = deviation.largest_error,
                    .relative_tolerance = deviation.relative_tolerance * widening,
                    .absolute_tolerance = deviation.absolute_tolerance * widening};
  if (deviation.excess > widening && !is_noise) {
    std::tie(check.verdict, check.remark) = std::pair(Verdict::kFailed, deviation.remark);
  } else if (deviation.excess > widening) {
    std::tie(check.verdict, check.remark) = std::pair(Verdict::kNotChecked, kUnstable);
  } else if (!vacuities_[output].empty()) {
    std::tie(check.verdict, check.remark) = std::pair(Verdict::kNotChecked, vacuities_[output]);
  } else if (widening > 1) {
    check.remark = "the tolerance is widened, since the original amplifies its own rounding";
  }
  return check;
}

Result<bool> Verifier::IsFaulty(const ModelFiles& candidate) {
  if (trials_.compared.empty()) {
    const ImportedModel imported = WHITTLE_TRY(ImportModel(candidate.model, candidate.open_data_file));
    return !FindMisfit(request_.analysed.graph(), imported.model->graph()).empty();
  }
  const RunResult<Deviations> deviations = WHITTLE_TRY(Measure(candidate, session_options_));
  if (!deviations) return deviations.error().blames_model();
  for (size_t output = 0; output < outputs_.size(); ++output) {
    if (CheckOutput(output, (*deviations)[output]).verdict == Verdict::kFailed) return true;
  }
  return false;
}

}  // namespace whittle::verify
