#include "core/verify/verifier.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/api/report.h"
#include "core/base/text.h"
#include "core/tensor/numbers.h"
#include "core/verify/sizes.h"
#include "core/verify/vacuity.h"

namespace whittle::verify {
namespace {

using runtime::Session;

// One sample of the noise can fall short of another by a few times.
constexpr double kNoiseMargin = 4;

constexpr std::string_view kUnstable =
    "cannot be compared, since a change in the last bits of the original's own weights moves it as far";

Verification Conclusion(Verdict verdict, std::string cause, std::string remedy) {
  return {.verdict = verdict, .cause = std::move(cause), .remedy = std::move(remedy)};
}

Tolerance ToleranceFor(const Model& model, const Options& options) {
  Tolerance tolerance = UsualTolerance(model);
  // Widened, a constant that was folded in bfloat16 is no longer what the nodes would give.
  if (options.numerics == Numerics::kExact && !TypesIn(model).contains(DType::kBfloat16)) tolerance = {};
  if (!options.relative_tolerance && !options.absolute_tolerance) return tolerance;
  const double relative = options.relative_tolerance.value_or(tolerance.relative);
  return {.relative = relative,
          .absolute = options.absolute_tolerance,
          .widest = relative,
          .is_quantized = tolerance.is_quantized};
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

bool IsPastTolerance(std::span<const Deviation> deviations) {
  return std::ranges::any_of(deviations, [](const Deviation& each) { return each.excess > 1; });
}

bool AreSameOutputs(const std::vector<OutputValue>& a, const std::vector<OutputValue>& b) {
  return std::ranges::equal(a, b, AreIdentical);
}

}  // namespace

std::string FindInterfaceMismatch(const Graph& original, const Graph& candidate, bool ignores_float_types) {
  const std::vector<const Value*> offered = RequiredInputs(original);
  for (const Value* input : RequiredInputs(candidate)) {
    const auto same = std::ranges::find(offered, input->name(), &Value::name);
    if (same == offered.end())
      return fmt::format("the result needs an input {} that the original does not", Quoted(input->name()));
    const bool are_floats = ignores_float_types && IsFloatingPoint(input->dtype()) && IsFloatingPoint((*same)->dtype());
    const Type offered_type = are_floats ? WithDtype((*same)->type(), input->dtype()) : (*same)->type();
    if (!AreCompatible(offered_type, input->type())) {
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

Verifier::Verifier(Request request)
    : request_(std::move(request)), tolerance_(ToleranceFor(request_.analysed, request_.options)) {
  for (const Port& port : request_.analysed.graph().ports()) outputs_.push_back(port.name);
  noise_.resize(outputs_.size());
  session_options_.stop_token = request_.stop_token;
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
  if (const std::string mismatch = FindInterfaceMismatch(request_.analysed.graph(), imported.model->graph());
      !mismatch.empty()) {
    return Conclusion(Verdict::kFailed, mismatch, "check that these are the two models that you mean");
  }
  if (const std::optional<Obstacle> obstacle = WHITTLE_TRY(PrepareTrials(*imported.model))) {
    return Conclusion(Verdict::kNotChecked, obstacle->cause, obstacle->remedy);
  }
  const RunResult<Deviations> deviations = WHITTLE_TRY(Measure(candidate, session_options_));
  if (!deviations || !IsPastTolerance(*deviations)) return JudgeDeviations(candidate, deviations);
  const bool have_trials_changed = WHITTLE_TRY(KeepTrialsThatRepeat());
  if (!have_trials_changed) return JudgeDeviations(candidate, deviations);
  if (trials_.compared.empty() || !WHITTLE_TRY(RefreshOutputs()))
    return Conclusion(Verdict::kNotChecked, "the original does not give the same answers twice", RemedyForInputs());
  return JudgeDeviations(candidate, WHITTLE_TRY(Measure(candidate, session_options_)));
}

Result<Verification> Verifier::JudgeDeviations(const ModelFiles& candidate, const RunResult<Deviations>& deviations) {
  if (!deviations) {
    candidate_is_broken_ = deviations.error().blames_model();
    return Conclusion(Verdict::kNotChecked,
                      "ONNX Runtime runs the original and not the result (" + deviations.error().message + ")",
                      kCheckElsewhere);
  }
  if (IsPastTolerance(*deviations) && tolerance_.widest > tolerance_.relative) WHITTLE_TRY(MeasureNoise());
  std::vector<OutputCheck> checks;
  for (size_t output = 0; output < outputs_.size(); ++output)
    checks.push_back(CheckOutput(output, (*deviations)[output]));
  Verification verification = CombineOutputs(std::move(checks));
  if (verification.verdict == Verdict::kFailed) return verification;
  if (const std::string refusal = WHITTLE_TRY(FindRefusalOfDefaultSession(candidate)); !refusal.empty()) {
    candidate_is_broken_ = fails_default_session_ = true;
    verification.verdict = Verdict::kNotChecked;
    verification.cause =
        fmt::format("ONNX Runtime with its own optimizations on loads the original and not the result ({})", refusal);
    verification.remedy = "keep the original";
  }
  return verification;
}

// The first output that failed decides, or else the first that is unstable. One that does not move is still compared,
// and stands in the way only if no other moves.
Verification Verifier::CombineOutputs(std::vector<OutputCheck> outputs) const {
  auto decisive = std::ranges::find(outputs, Verdict::kFailed, &OutputCheck::verdict);
  if (decisive == outputs.end()) decisive = std::ranges::find_if(outputs, &OutputCheck::is_unstable);
  const bool one_moves = std::ranges::any_of(
      std::views::zip(FollowsValues(request_.analysed), outputs),
      [](const auto& pair) { return std::get<0>(pair) && std::get<1>(pair).verdict == Verdict::kPassed; });
  if (decisive == outputs.end() && !one_moves)
    decisive = std::ranges::find(outputs, Verdict::kNotChecked, &OutputCheck::verdict);
  if (decisive == outputs.end()) return {.verdict = Verdict::kPassed, .outputs = std::move(outputs)};
  Verification verification = ConcludeFrom(*decisive);
  verification.outputs = std::move(outputs);
  return verification;
}

Verification Verifier::ConcludeFrom(const OutputCheck& output) const {
  if (output.verdict == Verdict::kFailed) {
    const bool is_rounded = output.relative_tolerance > 0 && std::isfinite(output.largest_error);
    const std::string for_lossy = request_.is_own_result ? "" : ", or --max-error for a quantized model";
    return Conclusion(
        output.verdict, fmt::format("in the output '{}', {}", output.name, output.remark),
        is_rounded ? "if that much is acceptable, give --rtol or --atol" + for_lossy : "keep the original");
  }
  const bool may_be_exact = output.is_unstable && request_.is_own_result;
  return Conclusion(output.verdict, fmt::format("the output '{}' {}", output.name, output.remark),
                    RemedyForInputs() + std::string(may_be_exact ? ", or try --numerics exact" : ""));
}

const char* Verifier::RemedyForInputs() const {
  if (!std::ranges::contains(FollowsValues(request_.analysed), true)) return kCheckElsewhere;
  return request_.sample ? "try a sample with other values" : "give real inputs with --sample";
}

// A kernel may read memory that it never wrote, or keep a state from one run to the next.
Result<bool> Verifier::KeepTrialsThatRepeat() {
  constexpr uint8_t kOtherFiller = 0x41;
  runtime::SessionOptions options = OptionsForOriginal();
  auto first = WHITTLE_TRY(RunTrials(request_.original, options));
  options.filler = kOtherFiller;
  const auto second = WHITTLE_TRY(RunTrials(request_.original, options));
  if (!first || !second) return false;
  std::vector<Trial> kept;
  bool has_changed = false;
  for (auto&& [trial, once, again] : std::views::zip(trials_.compared, *first, *second)) {
    const bool repeats = AreSameOutputs(once, again);
    has_changed |= !repeats || !AreSameOutputs(once, trial.output_values);
    if (repeats) kept.push_back({.feeds = std::move(trial.feeds), .output_values = std::move(once)});
  }
  trials_.compared = std::move(kept);
  return has_changed;
}

// What a run gives may depend on the runs before it, so the original sees just the trials that the candidate will.
Result<RunResult<>> Verifier::RefreshOutputs() {
  auto output_values = WHITTLE_TRY(RunTrials(request_.original, OptionsForOriginal()));
  if (!output_values) return RunResult<>(std::unexpect, output_values.error());
  for (auto&& [trial, fresh] : std::views::zip(trials_.compared, *output_values))
    trial.output_values = std::move(fresh);
  vacuities_ = FindVacuousOutputs(request_.analysed, trials_);
  return RunResult<>();
}

Result<std::string> Verifier::FindRefusalOfDefaultSession(const ModelFiles& candidate) const {
  const auto load = [](const ModelFiles& files, runtime::SessionOptions options) {
    options.optimizes = true;
    return Session::Load(files, std::move(options)).transform([](const RunResult<Session>& session) {
      return session || session.error().blames_machine() ? "" : session.error().message;
    });
  };
  const std::string refusal = WHITTLE_TRY(load(candidate, session_options_));
  return refusal.empty() || !WHITTLE_TRY(load(request_.original, OptionsForOriginal())).empty() ? "" : refusal;
}

Result<std::optional<Obstacle>> Verifier::PrepareTrials(const Model& candidate) {
  if (outputs_.empty())
    return Obstacle{"the model has no output", request_.is_own_result ? "name one with --outputs" : ""};
  session_options_.seeded_apart = FindSharedRandomNodes(request_.analysed, candidate);
  {
    RunResult<Session> session = WHITTLE_TRY(Session::Load(request_.original, OptionsForOriginal()));
    if (!session) return Obstacle{"ONNX Runtime cannot load the original (" + session.error().message + ")"};
    runtime_version_ = session->runtime_version();
    auto trials = WHITTLE_TRY(FindTrials(
        {.original = request_.analysed, .candidate = candidate, .outputs = outputs_, .sample = request_.sample},
        *session));
    if (!trials) return trials.error();
    trials_ = std::move(*trials);
  }
  vacuities_ = FindVacuousOutputs(request_.analysed, trials_);
  if (RandomKeysOf(request_.analysed).empty()) return std::nullopt;
  // A random node goes on from where its last run left off, so the search has spoilt this session's sequence.
  const RunResult<> ran = WHITTLE_TRY(RefreshOutputs());
  if (ran) return std::nullopt;
  return Obstacle{"the original runs only by chance (" + ran.error().message + ")"};
}

runtime::SessionOptions Verifier::OptionsForOriginal(bool jitters) const {
  return {.seeded_apart = session_options_.seeded_apart,
          .jitters = jitters,
          .embeds_small_tensors = true,
          .stop_token = request_.stop_token};
}

Result<RunResult<std::vector<std::vector<OutputValue>>>> Verifier::RunTrials(
    const ModelFiles& files, const runtime::SessionOptions& options) const {
  using Outcome = RunResult<std::vector<std::vector<OutputValue>>>;
  const ImportedModel imported = WHITTLE_TRY(ImportModel(files.model, files.open_data_file));
  const auto is_unknown = [&](const auto& feed) {
    return !std::ranges::contains(imported.model->graph().inputs(), feed.first, &Value::name);
  };
  RunResult<Session> session = WHITTLE_TRY(Session::Load(files, options));
  if (!session) return Outcome(std::unexpect, session.error());
  std::vector<std::vector<OutputValue>> all;
  for (const Trial& trial : trials_.compared) {
    Feeds feeds = options.jitters ? Jittered(trial.feeds) : trial.feeds;
    // An optimizer may drop an input that nothing reads.
    std::erase_if(feeds, is_unknown);
    RunResult<std::vector<OutputValue>> output_values = WHITTLE_TRY(session->Run(feeds, outputs_));
    if (!output_values) return Outcome(std::unexpect, output_values.error());
    all.push_back(std::move(*output_values));
  }
  return all;
}

Result<RunResult<Verifier::Deviations>> Verifier::Measure(const ModelFiles& files,
                                                          const runtime::SessionOptions& options) const {
  return WHITTLE_TRY(RunTrials(files, options))
      .transform([&](const std::vector<std::vector<OutputValue>>& output_values) {
        Deviations deviations(outputs_.size());
        for (size_t trial = 0; trial < output_values.size(); ++trial) {
          for (size_t output = 0; output < outputs_.size(); ++output) {
            deviations[output] = Worse(deviations[output], Compare(trials_.compared[trial].output_values[output],
                                                                   output_values[trial][output], tolerance_));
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
    check.is_unstable = true;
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
    return !FindInterfaceMismatch(request_.analysed.graph(), imported.model->graph()).empty();
  }
  if (fails_default_session_) return !WHITTLE_TRY(FindRefusalOfDefaultSession(candidate)).empty();
  const RunResult<Deviations> deviations = WHITTLE_TRY(Measure(candidate, session_options_));
  if (!deviations) return deviations.error().blames_model();
  for (size_t output = 0; output < outputs_.size(); ++output) {
    if (CheckOutput(output, (*deviations)[output]).verdict == Verdict::kFailed) return true;
  }
  return false;
}

}  // namespace whittle::verify
