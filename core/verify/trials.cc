#include "core/verify/trials.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "core/base/text.h"
#include "core/onnx/metadata.h"
#include "core/tensor/numbers.h"
#include "core/verify/compare.h"
#include "core/verify/sizes.h"
#include "core/verify/vacuity.h"
#include "core/verify/values.h"

namespace whittle::verify {
namespace {

using Bounds = std::map<int64_t, Interval>;

constexpr int64_t kMaxElements = int64_t{1} << 28;

const Value* FindInput(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.inputs(), name, &Value::name);
  return found == graph.inputs().end() ? nullptr : *found;
}

// Holds the input's symbols to what another shape for it allows.
void Narrow(const Value& input, const Shape* other, const ModelHeader& other_header, Bounds& bounds) {
  if (input.shape() == nullptr || other == nullptr || other->size() != input.shape()->size()) return;
  for (size_t axis = 0; axis < other->size(); ++axis) {
    const Atom* symbol = (*input.shape())[axis].atom();
    const Dim& size = (*other)[axis];
    const std::optional<Interval> range =
        size.number() ? size.bounds() : AssumedRange(other_header, size.declared_name());
    if (symbol != nullptr && range && range->low >= 0 && range->low <= range->high) bounds[symbol->id] = *range;
  }
}

Bounds BoundsOf(const TrialRequest& request) {
  Bounds bounds;
  for (const Value* input : request.original.graph().inputs()) {
    const Value* counterpart = FindInput(request.candidate.graph(), input->name());
    if (counterpart != nullptr) Narrow(*input, counterpart->shape(), request.candidate.header(), bounds);
  }
  for (const auto& [name, array] : request.sample.value_or(Feeds())) {
    const Shape shape = ShapeOf(array.shape());
    Narrow(*FindInput(request.original.graph(), name), &shape, {}, bounds);
  }
  return bounds;
}

bool IsFaint(const OutputValue& output_value) {
  constexpr double kFaint = 0.01;
  return std::ranges::all_of(output_value, [](const Tensor& tensor) {
    return IsFloatingPoint(tensor.dtype()) && HoldsNumbers(tensor.dtype()) &&
           std::ranges::all_of(std::views::iota(int64_t{0}, tensor.count()),
                               [&](int64_t i) { return std::abs(NumberAt(tensor, i)) < kFaint; });
  });
}

class Search {
 public:
  Search(const TrialRequest& request, runtime::Session& session)
      : request_(request),
        session_(session),
        inputs_(RequiredInputs(request.original.graph())),
        chooser_(request.original, BoundsOf(request)) {}

  std::expected<Trials, Obstacle> Run() {
    const Feeds given = request_.sample.value_or(Feeds());
    for (const Value* input : inputs_) {
      if (CanMakeValues(*input) || given.contains(input->name())) continue;
      return std::unexpected(Obstacle{fmt::format("no values can be made for the input {}, which is {}",
                                                  Quoted(input->name()), Printable(input->type().ToString()))});
    }
    Trials trials;
    const int count = request_.sample || inputs_.empty() ? 1 : SizeChooser::kTrials;
    for (int trial = 0; trial < count; ++trial) {
      if (std::optional<Trial> found = Find(trial, trial == 2 ? OtherDefaults() : given))
        trials.compared.push_back(std::move(*found));
    }
    if (trials.compared.empty()) {
      const char* tried = request_.sample ? "the sample" : "any of the inputs that were tried";
      const char* remedy =
          request_.sample ? "give a sample on which it runs" : "give inputs on which it runs with --sample";
      return std::unexpected(Obstacle{fmt::format("the original does not run on {} ({})", tried, first_error_),
                                      inputs_.empty() ? kCheckElsewhere : remedy});
    }
    if (!inputs_.empty()) trials.variant = FindVariant(trials.compared.front());
    if (trials.variant && !request_.sample) trials.compared.push_back(*trials.variant);
    if (inputs_.empty() || request_.sample) return trials;
    for (Trial& trial : trials.compared) BrightenIfFaint(trial);
    MoveConstantOutputs(trials);
    return trials;
  }

  // Of our own files or programs. It voids what Run gave.
  const std::optional<Error>& failure() const { return failure_; }

 private:
  using Shapes = std::vector<Ints>;

  // Callers may override a default, so a result must not have folded one.
  Feeds OtherDefaults() const {
    Feeds feeds;
    for (const Value* input : request_.original.graph().inputs()) {
      const auto* tensor = std::get_if<Tensor>(&input->initial());
      if (tensor == nullptr || !tensor->is_small() || tensor->dtype() != DType::kFloat) continue;
      if (FindInput(request_.candidate.graph(), input->name()) == nullptr) continue;
      feeds.emplace(input->name(), MakeTensor(tensor->dtype(), tensor->shape(),
                                              [&](int64_t i) { return 1.25 * NumberAt(*tensor, i); }));
    }
    return feeds;
  }

  std::optional<Trial> Find(int trial, const Feeds& given) {
    constexpr std::array<double, SizeChooser::kTrials> kStdDevs = {1, 0.3, 3};
    std::set<Shapes> tried;
    for (int attempt = 0; attempt < SizeChooser::kAttempts; ++attempt) {
      const Sizes sizes = chooser_.Choose(trial, attempt);
      Shapes shapes;
      for (const Value* input : inputs_)
        shapes.push_back(given.contains(input->name()) ? given.at(input->name()).shape() : ShapeAt(*input, sizes));
      if (!tried.insert(shapes).second) continue;
      if (std::optional<Trial> found = FindValues(shapes, kStdDevs.at(trial), given)) return found;
    }
    return std::nullopt;
  }

  // Two draws can be equal, or give equal outputs, by chance: a boolean input has few values.
  std::optional<Trial> FindVariant(const Trial& first) {
    constexpr double kSmallStdDev = 0.02;
    constexpr int kMaxDraws = 6;
    static constexpr int64_t kFewElements = 16;
    const Shapes shapes = ShapesOf(first);
    const bool is_chancy =
        std::ranges::all_of(shapes, [](const Ints& shape) { return CountElements(shape) <= kFewElements; });
    std::optional<Trial> variant = FindValues(shapes, kSmallStdDev, {});
    const auto repeats = [&] {
      return std::ranges::any_of(std::views::zip(first.output_values, variant->output_values),
                                 [](const auto& pair) { return std::apply(AreIdentical, pair); });
    };
    for (int draw = 1; draw < kMaxDraws && is_chancy && variant && repeats(); ++draw)
      variant = FindValues(shapes, 1 + draw, {});
    return variant;
  }

  // On noise a detector sees nothing, and outputs that are all next to zero are only its rounding errors.
  void BrightenIfFaint(Trial& trial) {
    const Shapes shapes = ShapesOf(trial);
    if (std::ranges::none_of(shapes, [](const Ints& shape) { return shape.size() >= 3; })) return;
    for (const double std_dev : {1.0, 2.5, 255.0}) {
      if (!std::ranges::all_of(trial.output_values, IsFaint)) return;
      std::optional<Trial> marked = Try(shapes, {.std_dev = std_dev, .draws_marks = true}, {});
      if (marked && !std::ranges::all_of(marked->output_values, IsFaint)) trial = std::move(*marked);
    }
  }

  // Ordinary noise may all fall into one class, or show a detector nothing. Bolder inputs are kept if they help.
  void MoveConstantOutputs(Trials& trials) {
    const auto count_unmoved = [&] {
      return std::ranges::count_if(FindVacuousOutputs(request_.original, trials), std::not_fn(&std::string::empty));
    };
    auto unmoved = count_unmoved();
    if (unmoved == 0) return;
    const Hints hints = HintsIn(request_.original);
    const std::array<ValueStyle, 8> styles = {{{.std_dev = 0.1, .is_unscaled = true, .hints = &hints},
                                               {.std_dev = 1, .draws_marks = true},
                                               {.std_dev = 0.5, .is_unscaled = true, .hints = &hints},
                                               {.std_dev = 2.5, .draws_marks = true},
                                               {.is_unscaled = true},
                                               {.std_dev = 30},
                                               {.std_dev = 255, .draws_marks = true},
                                               {.is_tame = true}}};
    const Shapes shapes = ShapesOf(trials.compared.front());
    // A few numbers say little, and are quick to try.
    const int rounds = CountAll(shapes) <= kSmallElements ? 8 : 1;
    for (ValueStyle style : std::views::repeat(styles, rounds) | std::views::join) {
      style.sequence_length = SequenceLength(shapes);
      std::optional<Trial> found = unmoved > 0 ? Try(shapes, style, {}) : std::nullopt;
      if (!found) continue;
      trials.compared.push_back(std::move(*found));
      if (const auto before = std::exchange(unmoved, count_unmoved()); unmoved >= before) {
        trials.compared.pop_back();
        unmoved = before;
      }
    }
  }

  Shapes ShapesOf(const Trial& trial) const {
    Shapes shapes;
    for (const Value* input : inputs_) shapes.push_back(trial.feeds.at(input->name()).shape());
    return shapes;
  }

  static int64_t CountAll(const Shapes& shapes) {
    int64_t count = 0;
    for (const Ints& shape : shapes) count += CountElements(shape).value_or(0);
    return count;
  }

  std::optional<Trial> FindValues(const Shapes& shapes, double std_dev, const Feeds& given) {
    ValueStyle style{.std_dev = std_dev, .sequence_length = SequenceLength(shapes)};
    std::optional<Trial> usual = Try(shapes, style, given);
    if (usual && std::ranges::none_of(usual->output_values, IsAllNaN)) return usual;
    style.is_tame = true;
    return Try(shapes, style, given).or_else([&] { return usual; });
  }

  std::optional<Trial> Try(const Shapes& shapes, const ValueStyle& style, Feeds feeds) {
    int64_t room = kMaxElements;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (feeds.contains(inputs_[i]->name())) continue;
      room -= CountElements(shapes[i]).value_or(kMaxElements) *
              (inputs_[i]->dtype() == DType::kString ? int64_t{sizeof(std::string)} : 1);
      if (room <= 0 || !CanMakeValues(*inputs_[i])) {
        if (first_error_.empty()) first_error_ = "the input " + Quoted(inputs_[i]->name()) + " is too large to make up";
        return std::nullopt;
      }
      feeds.emplace(inputs_[i]->name(), MakeValues(*inputs_[i], shapes[i], style, random_));
    }
    auto ran = session_.Run(feeds, request_.outputs);
    if (!ran) {
      failure_ = ran.error();
      return std::nullopt;
    }
    auto& output_values = *ran;
    if (output_values) return Trial{.feeds = std::move(feeds), .output_values = std::move(*output_values)};
    if (first_error_.empty()) first_error_ = output_values.error().message;
    return std::nullopt;
  }

  const TrialRequest& request_;
  runtime::Session& session_;
  std::vector<const Value*> inputs_;
  SizeChooser chooser_;
  // With a fixed seed, so that a verdict can be repeated.
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
  std::optional<Error> failure_;
  std::string first_error_;  // About the first attempt, which is the most natural one.
};

}  // namespace

Result<std::expected<Trials, Obstacle>> FindTrials(const TrialRequest& request, runtime::Session& session) {
  Search search(request, session);
  std::expected<Trials, Obstacle> trials = search.Run();
  if (const std::optional<Error>& failure = search.failure()) return std::unexpected(*failure);
  return trials;
}

std::string Describe(const Trial& trial) {
  constexpr size_t kMaxInputs = 4;
  std::vector<std::string> inputs;
  for (const auto& [name, tensor] : trial.feeds | std::views::take(kMaxInputs)) {
    inputs.push_back(fmt::format("{}[{}]", Printable(name, 40), fmt::join(tensor.shape(), ",")));
  }
  if (trial.feeds.size() > kMaxInputs) inputs.push_back(fmt::format("and {} more", trial.feeds.size() - kMaxInputs));
  return inputs.empty() ? "no inputs" : fmt::to_string(fmt::join(inputs, " "));
}

}  // namespace whittle::verify
