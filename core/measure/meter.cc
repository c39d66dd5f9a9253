#include "core/measure/meter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/base/text.h"
#include "core/measure/error_tally.h"
#include "core/tensor/numbers.h"
#include "core/verify/compare.h"

namespace whittle::measure {
namespace {

using runtime::Feeds, runtime::OutputValue, runtime::RunResult, runtime::Session, verify::Obstacle;

// What the machine allows must not decide what a result is.
template <class T>
Result<RunResult<T>> UnlessMachineFailed(RunResult<T> outcome) {
  if (outcome || !outcome.error().blames_machine()) return outcome;
  return Fail(outcome.error().job_reason(),
              "ONNX Runtime could not measure the model, since " + outcome.error().message + "; try again");
}

// None after a crash.
Result<std::vector<runtime::Reading>> ReadingsOf(Session& session) {
  return session.ReadProbes().transform(
      [](const auto& readings) { return readings.value_or(std::vector<runtime::Reading>()); });
}

// A session's readings are of all its runs, but start anew after a crash.
void KeepLargest(std::span<const runtime::Reading> readings, std::vector<Magnitudes>& ranges) {
  ranges.resize(std::max(ranges.size(), readings.size()));
  for (auto&& [reading, range] : std::views::zip(readings, ranges)) {
    if (reading.magnitudes.count > 0 && reading.magnitudes.largest >= range.largest) range = reading.magnitudes;
  }
}

Result<OutputValue> InMemory(OutputValue tensors) {
  for (Tensor& tensor : tensors) {
    if (tensor.bytes().file() != nullptr)
      tensor = Tensor(tensor.dtype(), tensor.shape(), WHITTLE_TRY(tensor.bytes().InMemory()));
  }
  return tensors;
}

// A measured model takes floats for halves, and an optimizer may have dropped an input.
Feeds FeedsFor(const Model& model, const Feeds& feeds) {
  Feeds taken;
  for (const Value* input : model.graph().inputs()) {
    if (!feeds.contains(input->name())) continue;
    const Tensor& given = feeds.at(input->name());
    const auto number_at = [&](int64_t i) { return NumberAt(given, i); };
    taken.emplace(input->name(),
                  given.dtype() == DType::kFloat16 ? MakeTensor(DType::kFloat, given.shape(), number_at) : given);
  }
  return taken;
}

bool DrawsRandomNumbers(const Model& model) {
  return std::ranges::any_of(verify::NodesEverywhere(model), runtime::MayBeRandom, &Node::op_type);
}

// A mask of the lowest float becomes -inf, which mostly does no harm. So any other overflow is named first.
void NoteFirstOverflow(const Model& model, std::span<const runtime::Reading> readings, Accuracy& accuracy) {
  constexpr float kMask = 1e30F;
  std::optional<std::pair<bool, int64_t>> first;
  const auto consider = [&](const Value* value) {
    if (value == nullptr || value->id() >= readings.size() || readings[value->id()].overflow_order == 0) return;
    const runtime::Reading& reading = readings[value->id()];
    const std::pair rank(reading.magnitudes.largest > kMask, reading.overflow_order);
    if (first && *first < rank) return;
    first = rank;
    const Node* node = value->producer();
    const Value* source = node != nullptr && node->op() == Op::kCast ? node->input(0) : value;
    accuracy.first_overflow =
        source->role() == Value::Role::kInput ? "the input " + Quoted(source->name()) : Describe(*node);
    accuracy.overflow_magnitude = reading.magnitudes.largest;
  };
  std::ranges::for_each(model.graph().inputs(), consider);
  for (const Node* node : NodesUnder(model.graph(), Sealed::kSkip)) std::ranges::for_each(node->outputs(), consider);
}

void Conclude(Accuracy& accuracy) {
  accuracy.verdict = WorstError(accuracy) <= accuracy.max_error ? Verdict::kPassed : Verdict::kFailed;
  if (accuracy.verdict == Verdict::kPassed) return;
  const OutputError& worst = *std::ranges::max_element(accuracy.outputs, {}, &OutputError::error);
  accuracy.cause = std::isinf(worst.error)
                       ? fmt::format("the output '{}' has NaN, infinity or another shape", worst.name)
                       : fmt::format("the output '{}' has an error of {:.2g}, and --max-error is {:g}", worst.name,
                                     worst.error, accuracy.max_error);
  if (!accuracy.first_overflow.empty()) {
    accuracy.cause +=
        fmt::format(" (the first to overflow is {}, at {:.3g})", accuracy.first_overflow, accuracy.overflow_magnitude);
  }
}

}  // namespace

double WorstError(const Accuracy& accuracy) {
  if (accuracy.outputs.empty()) return std::numeric_limits<double>::infinity();
  return std::ranges::max(std::views::transform(accuracy.outputs, &OutputError::error));
}

Result<RunResult<Session>> Meter::Load(const Model& model, Instruments instruments, runtime::TakeRows take_rows) {
  ++runs_;
  instruments.fed = fed_;
  const Instrumented instrumented = Instrument(model, instruments);
  runtime::ModelFiles files = WHITTLE_TRY(surroundings_.store(WHITTLE_TRY(
      EncodeModel(*instrumented.model,
                  {.weights = Weights::kExternal, .data_file_name = "weights", .declares_inferred_types = false}))));
  files.open_data_file = [open_stored = files.open_data_file, weight_files = instrumented.weight_files](
                             const std::string& location) -> Result<std::shared_ptr<const File>> {
    const std::optional<int64_t> number = ParseInteger(location);
    return number ? weight_files.at(*number) : open_stored(location);
  };
  return UnlessMachineFailed(
      WHITTLE_TRY(Session::Load(std::move(files), {.embeds_small_tensors = true,
                                                   .measured_weight_files = std::ssize(instrumented.weight_files),
                                                   .take_rows = std::move(take_rows),
                                                   .stop_token = surroundings_.stop_token})));
}

Result<RunResult<std::vector<OutputValue>>> Meter::Run(Session& session, const Model& model, const Feeds& feeds,
                                                       Scratch* scratch) const {
  return UnlessMachineFailed(WHITTLE_TRY(session.Run(FeedsFor(model, feeds), outputs_, scratch)));
}

Result<std::optional<Feeds>> Meter::Offer(Session& session, const Model& original, Feeds feeds, InputsFor use) {
  ++offers_;
  RunResult<std::vector<OutputValue>> outputs = WHITTLE_TRY(Run(session, original, feeds, &scratch_));
  if (!outputs && first_failure_.empty()) first_failure_ = outputs.error().message;
  if (!outputs) return std::nullopt;
  KeepLargest(WHITTLE_TRY(ReadingsOf(session)), ranges_);
  Feeds by_name;
  std::vector<bool> has_numbers;
  bool has_only_nan = false;
  for (const auto& [name, output] : std::views::zip(outputs_, *outputs)) {
    if (output.size() == 1) by_name.emplace(name, output.front());
    const bool is_nan = verify::IsAllNaN(WHITTLE_TRY(InMemory(output)));
    has_only_nan |= is_nan;
    has_numbers.push_back(!is_nan && !verify::IsEmpty(output));
  }
  // Other made-up inputs may do better.
  if (!has_batches_ && (has_only_nan || !std::ranges::contains(has_numbers, true))) return std::nullopt;
  if (use == InputsFor::kRanges) return by_name;
  for (size_t output = 0; output < outputs_.size(); ++output) {
    if (has_numbers[output]) judged_outputs_.insert(output);
  }
  trials_.push_back({.feeds = std::move(feeds), .output_values = std::move(*outputs)});
  return by_name;
}

// Empty if the trials can judge a candidate.
std::string Meter::FindGap(const Model& original) const {
  if (!first_failure_.empty() && (has_batches_ || trials_.empty()))
    return "the model does not run (" + first_failure_ + ")";
  if (trials_.empty()) return "an output is all NaN, or all are empty,";
  for (size_t output = 0; output < outputs_.size(); ++output) {
    const Value& value = *original.graph().return_node().input(output);
    const bool is_never_filled = value.shape() != nullptr && Product(*value.shape()).Is(0);
    if (!judged_outputs_.contains(output) && !is_never_filled)
      return "the output " + Quoted(outputs_[output]) + " is empty or all NaN";
  }
  return "";
}

Result<std::optional<Obstacle>> Meter::RunOriginal(const Model& original, const Inputs& inputs) {
  outputs_.assign_range(std::views::transform(original.graph().ports(), &Port::name));
  if (outputs_.empty()) return Obstacle{"the model has no output", "name one with --outputs"};
  has_batches_ = !inputs.batches.empty();
  fed_.insert_range(std::views::keys(has_batches_ ? inputs.batches.front() : inputs.sample));
  rounds_blocks_ = std::ranges::none_of(verify::NodesEverywhere(original),
                                        [](const Node* node) { return RoundingBlockOf(*node).has_value(); });
  bool are_taps_open = true;
  const auto take_rows = [&](int64_t tap, const Tensor& rows) {
    return are_taps_open ? inputs.take_rows(tap, rows) : Result<>();
  };
  RunResult<Session> session =
      WHITTLE_TRY(Load(original, {.taps = inputs.taps}, inputs.take_rows ? runtime::TakeRows(take_rows) : nullptr));
  if (!session) return Obstacle{"ONNX Runtime cannot load the model (" + session.error().message + ")"};
  const auto offer = [&](Feeds feeds, InputsFor use) {
    const int trial = static_cast<int>(has_batches_ ? offers_ : trials_.size()) + 1;
    const auto batches = static_cast<int>(inputs.tuning_batches.size() + inputs.batches.size());
    surroundings_.observer.OnMeasuring({runs_, trial, std::max(trial, batches)});
    return Offer(*session, original, std::move(feeds), use);
  };
  for (const Feeds& batch : inputs.tuning_batches) WHITTLE_TRY(offer(batch, InputsFor::kRanges));
  are_taps_open = inputs.tuning_batches.empty();
  for (const Feeds& batch : inputs.batches) WHITTLE_TRY(offer(batch, InputsFor::kRangesAndError));
  if (!has_batches_) {
    if (auto obstacle = WHITTLE_TRY(MakeUpInputs(inputs.interface, inputs.sample, offer))) return obstacle;
  }
  if (const std::string gap = FindGap(original); !gap.empty()) {
    return Obstacle{fmt::format("{} on {} inputs", gap, fed_.empty() ? "made-up" : "the given"),
                    fmt::format("give {} inputs with {}", fed_.empty() ? "real" : "other", inputs.flag)};
  }
  if (offers_ > trials_.size() && DrawsRandomNumbers(original)) WHITTLE_TRY(RepeatTrials(original));
  return std::nullopt;
}

// A random node goes on from where its last run left off, so the original must see just what a candidate will.
Result<> Meter::RepeatTrials(const Model& original) {
  RunResult<Session> session = WHITTLE_TRY(Load(original, {}));
  for (verify::Trial& trial : session ? std::span(trials_) : std::span<verify::Trial>()) {
    trial.output_values = WHITTLE_TRY(Run(*session, original, trial.feeds, &scratch_)).value_or(trial.output_values);
  }
  return {};
}

Result<Accuracy> Meter::Measure(const Model& candidate, double max_error) {
  Accuracy accuracy{.verdict = Verdict::kFailed, .max_error = max_error, .has_real_inputs = !fed_.empty()};
  for (const verify::Trial& trial : trials_) accuracy.trials.push_back(verify::Describe(trial));
  const auto broken = [&](const runtime::OrtError& error) {
    accuracy.cause = "ONNX Runtime runs the original and not the result (" + error.message + ")";
    return accuracy;
  };
  RunResult<Session> session =
      WHITTLE_TRY(Load(candidate, {.purpose = Purpose::kRounding, .rounds_blocks = rounds_blocks_}));
  if (!session) return broken(session.error());
  std::vector<ErrorTally> tallies(outputs_.begin(), outputs_.end());
  for (const auto& [number, trial] : std::views::enumerate(trials_)) {
    surroundings_.observer.OnMeasuring({runs_, static_cast<int>(number) + 1, static_cast<int>(trials_.size())});
    const RunResult<std::vector<OutputValue>> outputs = WHITTLE_TRY(Run(*session, candidate, trial.feeds, nullptr));
    if (!outputs) return broken(outputs.error());
    for (auto&& [tally, wanted, got] : std::views::zip(tallies, trial.output_values, *outputs))
      tally.AddTrial(WHITTLE_TRY(InMemory(wanted)), got);
  }
  accuracy.outputs.assign_range(std::views::transform(tallies, &ErrorTally::Total));
  NoteFirstOverflow(candidate, WHITTLE_TRY(ReadingsOf(*session)), accuracy);
  Conclude(accuracy);
  return accuracy;
}

}  // namespace whittle::measure
