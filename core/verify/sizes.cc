#include "core/verify/sizes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

#include "core/ops/operands.h"
#include "core/ops/views.h"

namespace whittle::verify {
namespace {

// The size of an axis that has no symbol.
constexpr int64_t kAnySize = 3;

const Atom* SymbolOf(const Dim& dim) {
  return dim.atom() != nullptr && dim.atom()->kind == Atom::Kind::kSymbol ? dim.atom() : nullptr;
}

std::optional<int64_t> Evaluate(const Dim& dim, const Sizes& sizes) {
  return Substitute(dim,
                    [&](const Atom& symbol) { return sizes.contains(symbol.id) ? Dim(sizes.at(symbol.id)) : Dim(); })
      .number();
}

void FindBroadcasts(const Dim& dim, std::unordered_set<const Atom*>& seen, std::set<std::pair<Dim, Dim>>& found) {
  for (const Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (!seen.insert(atom.get()).second) continue;
      if (atom->kind == Atom::Kind::kBroadcast) found.emplace(atom->a, atom->b);
      FindBroadcasts(atom->a, seen, found);
      FindBroadcasts(atom->b, seen, found);
    }
  }
}

// By name and not by the table, so that every vendor's convolutions count.
bool Convolves(const Node* node) { return node->op_type().contains("Conv") || node->op_type() == "STFT"; }

// Exporters often declare even an image's channels dynamic. Gives those of a Conv's weight, and of its input.
std::optional<std::pair<Dim, Dim>> ChannelsOf(const Node& node) {
  const Shape* input = node.op() == Op::kConv ? node.input(0)->shape() : nullptr;
  const Shape* weight = input == nullptr ? nullptr : node.input(1)->shape();
  if (weight == nullptr || input->size() < 2 || weight->size() < 2 || SymbolOf((*input)[1]) == nullptr)
    return std::nullopt;
  return std::pair((*weight)[1] * ops::Conv(node).group(), (*input)[1]);
}

// GroupQueryAttention's cache has the size of its heads, and is told its new length. It takes several tokens after a
// past for one row only.
std::vector<std::pair<Dim, Dim>> TiesOfAttention(const Node& node) {
  constexpr size_t kPastKeys = 3;
  constexpr size_t kTotalLength = 6;
  const auto shape_of = [](const Value* value) { return value == nullptr ? nullptr : value->shape(); };
  if (node.op() != Op::kMsGroupQueryAttention) return {};
  const Shape* result = shape_of(node.output(0));
  const Shape* past = shape_of(node.input(kPastKeys));
  if (result == nullptr || result->size() != 3 || past == nullptr || past->size() != 4) return {};
  std::vector<std::pair<Dim, Dim>> ties = {
      {FloorDiv(result->back(), ops::Attributes(node).Int("num_heads")), past->back()},
      {1, result->front()},
      {1, past->front()}};
  const Value* total = node.input(kTotalLength);
  // A Cast to int32 may have hidden which size it is.
  if (const Node* cast = ops::ProducerIf(total, Op::kCast)) total = cast->input(0);
  const Shape lengths = total == nullptr ? Shape() : total->facts().elements.value_or(Shape());
  if (lengths.size() == 1) ties.emplace_back((*past)[2] + (*result)[1], lengths.front());
  std::erase_if(ties, [](const auto& tie) { return tie.first.is_unknown() || tie.second.is_unknown(); });
  return ties;
}

int64_t ExtentOf(const Shape& shape) {
  constexpr double kElements = 30'000;
  constexpr int64_t kMaxLength = 4000;
  double room = kElements;
  int free_axes = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    room /= static_cast<double>(std::max<int64_t>(shape[axis].number().value_or(1), 1));
    free_axes += axis > 0 && !shape[axis].number() ? 1 : 0;
  }
  return std::clamp<int64_t>(std::llround(std::pow(room, 1.0 / std::max(free_axes, 1))), 1, kMaxLength);
}

}  // namespace

std::vector<const Value*> RequiredInputs(const Graph& graph) {
  std::vector<const Value*> inputs(std::from_range, graph.inputs());
  std::erase_if(inputs, [](const Value* input) { return !std::holds_alternative<std::monostate>(input->initial()); });
  return inputs;
}

Ints ShapeAt(const Value& input, const Sizes& sizes) {
  Ints shape;
  for (const Dim& dim : input.shape() != nullptr ? *input.shape() : Shape(2))
    shape.push_back(Evaluate(dim, sizes).value_or(kAnySize));
  return shape;
}

SizeChooser::SizeChooser(Model& model, const std::map<int64_t, Interval>& bounds) {
  const bool has_convolutions = std::ranges::any_of(NodesUnder(model.graph(), Sealed::kInclude), Convolves);
  FindTies(model);
  for (const Value* input : RequiredInputs(model.graph())) {
    const bool is_signal = IsFloatingPoint(input->dtype()) || input->dtype() == DType::kUint8;
    if (input->shape() != nullptr) AddSymbols(*input, has_convolutions && is_signal);
  }
  for (auto& [id, symbol] : symbols_) {
    if (bounds.contains(id)) symbol.bounds = bounds.at(id);
  }
}

void SizeChooser::AddSymbols(const Value& input, bool is_convolved) {
  const Shape& shape = *input.shape();
  Shape settled = shape;
  for (const auto& [size, tied] : ties_) {
    if (size.number()) std::ranges::replace(settled, tied, size);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Atom* atom = SymbolOf(shape[axis]);
    if (atom == nullptr || symbols_.contains(atom->id)) continue;
    Symbol symbol{
        .bounds = atom->bounds, .is_leading = axis == 0, .extent = is_convolved && axis > 0 ? ExtentOf(settled) : 0};
    const auto is_alike = [&](const auto& other) {
      return other.second.is_leading == symbol.is_leading && (other.second.extent > 0) == (symbol.extent > 0);
    };
    // Dimensions with no name are mostly the same one in each input.
    constexpr int64_t kMaxRanks = 8;
    symbol.rank =
        (atom->name.empty() ? static_cast<int64_t>(axis) : std::ranges::count_if(symbols_, is_alike)) % kMaxRanks;
    symbols_[atom->id] = symbol;
  }
}

void SizeChooser::FindTies(Model& model) {
  const Graph& graph = model.graph();
  std::unordered_set<const Atom*> seen;
  const auto scan = [&](const Value* value) {
    if (value == nullptr || value->shape() == nullptr) return;
    for (const Dim& dim : *value->shape()) {
      FindBroadcasts(dim, seen, ties_);
      if (value->role() == Value::Role::kInput) ties_.emplace(model.symbols().Resolve(dim), dim);
    }
  };
  std::ranges::for_each(graph.inputs(), scan);
  for (const Node* node : NodesUnder(graph, Sealed::kSkip)) {
    std::ranges::for_each(node->outputs(), scan);
    if (auto channels = ChannelsOf(*node)) ties_.insert(std::move(*channels));
    ties_.insert_range(TiesOfAttention(*node));
  }
  for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
    const Shape* declared = graph.ports()[slot].declaration.type.shape();
    const Shape* inferred = graph.return_node().input(slot)->shape();
    if (declared == nullptr || inferred == nullptr || declared->size() != inferred->size()) continue;
    for (size_t axis = 0; axis < declared->size(); ++axis) {
      // A declared number is often just the size at which the model was exported.
      if (SymbolOf((*declared)[axis]) != nullptr && !(*inferred)[axis].number())
        ties_.emplace((*inferred)[axis], (*declared)[axis]);
    }
  }
}

int64_t SizeChooser::Propose(const Symbol& symbol, int trial, int attempt) {
  constexpr std::array<int64_t, kTrials> kBatches = {2, 1, 3};
  constexpr std::array<int64_t, kTrials> kLengths = {7, 1, 12};
  // Networks that halve an image five times want a multiple of this.
  constexpr int64_t kStride = 32;
  const int64_t rounded = std::max(symbol.extent / kStride, int64_t{1}) * kStride;
  if (attempt == 3) return 2 + trial;
  if (attempt == 4) return 1;
  if (symbol.is_leading) return kBatches.at(trial) + (attempt == 0 ? 3 * symbol.rank : 0);
  if (attempt == 1) return symbol.extent > 0 ? rounded + kStride * trial : int64_t{8} * (trial + 1);
  if (attempt == 2) return symbol.extent > 0 ? std::max<int64_t>(224, 2 * rounded) : kStride;
  if (symbol.extent == 0) return kLengths.at(trial) + 2 * symbol.rank;
  return trial == 1 ? rounded + 5 + 12 * symbol.rank : rounded + kStride * (trial / 2 + symbol.rank);
}

Sizes SizeChooser::Choose(int trial, int attempt) const {
  Sizes sizes;
  for (const auto& [id, symbol] : symbols_)
    sizes[id] = std::clamp(Propose(symbol, trial, attempt), symbol.bounds.low, symbol.bounds.high);
  // One tie can undo another. The last attempt is for models whose ties mislead.
  constexpr int kSweeps = 4;
  for (int sweep = 0; sweep < kSweeps && attempt < kAttempts - 1; ++sweep) {
    for (const auto& [first, second] : ties_) {
      const bool second_is_older =
          SymbolOf(first) != nullptr && SymbolOf(second) != nullptr && SymbolOf(second)->id < SymbolOf(first)->id;
      const auto& [kept, changed] = second_is_older ? std::pair(second, first) : std::pair(first, second);
      if (!Tie(changed, kept, sizes)) Tie(kept, changed, sizes);
    }
  }
  return sizes;
}

bool SizeChooser::Tie(const Dim& free, const Dim& other, Sizes& sizes) const {
  const Atom* atom = SymbolOf(free);
  if (atom == nullptr || !symbols_.contains(atom->id)) return false;
  // Without the symbol, an expression that holds it has no value.
  const int64_t old_size = sizes.extract(atom->id).mapped();
  const int64_t size = Evaluate(other, sizes).value_or(-1);
  const Interval bounds = symbols_.at(atom->id).bounds;
  const bool is_possible = size >= std::max<int64_t>(bounds.low, 1) && size <= bounds.high;
  sizes[atom->id] = is_possible ? size : old_size;
  return is_possible;
}

}  // namespace whittle::verify
