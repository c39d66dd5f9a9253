#include "core/axes/frame.h"

#include <algorithm>
#include <ranges>

#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/slicing.h"
#include "core/ops/views.h"

namespace whittle::axes {
namespace {

using ops::Axes;
using AxisList = std::vector<size_t>;

Axes KindOf(const Node& node) {
  const Axes kind = ops::DefOf(node.op()).axes;
  return kind == Axes::kSoftmax && ops::FlattensForSoftmax(node) ? Axes::kTrailing : kind;
}

AxisList Range(size_t first, size_t last) { return {std::from_range, std::views::iota(first, last)}; }

template <class Predicate>
AxisList AxesWhere(size_t rank, const Predicate& holds) {
  return {std::from_range, std::views::iota(size_t{0}, rank) | std::views::filter(holds)};
}

std::optional<AxisList> AxisAttribute(const Node& node, size_t rank) {
  const bool is_softmax = ops::DefOf(node.op()).axes == Axes::kSoftmax;
  const auto axis = is_softmax ? ops::ResolveAxis(ops::SoftmaxAxis(node), rank) : ops::AxisOf(node, rank);
  if (!axis) return std::nullopt;
  return Range(*axis, KindOf(node) == Axes::kTrailing ? rank : *axis + 1);
}

std::optional<AxisList> QuantizedAxes(const Node& node, size_t rank) {
  const Shape* scale = node.input(1)->shape();
  if (scale == nullptr || scale->size() > 1 || ops::QuantizeLinear(node).block_size() != 0) return std::nullopt;
  return Product(*scale).Is(1) ? AxisList() : AxisAttribute(node, rank);
}

std::optional<AxisList> PaddedAxes(const Node& node, size_t rank) {
  const auto pads = ops::PadsOf(node, rank);
  if (!pads || !ops::ListOf(node, "pads", 1).values) return std::nullopt;
  return AxesWhere(rank, [&](size_t i) { return !(*pads)[i].Is(0) || !(*pads)[i + rank].Is(0); });
}

std::optional<AxisList> WorkedAxes(const Node& node, size_t rank) {
  switch (KindOf(node)) {
    case Axes::kPointwise:
    case Axes::kBroadcast:
      return AxisList();
    case Axes::kChannels:
      return rank > 2 && !ops::BatchNormalization(node).is_training() ? std::optional(Range(0, 2)) : std::nullopt;
    case Axes::kMatMul: {
      // Against one matrix, the rows are just more batch.
      const Shape* b = node.input(1)->shape();
      return rank >= 2 && b != nullptr && b->size() >= 2 ? std::optional(Range(rank - (b->size() == 2 ? 1 : 2), rank))
                                                         : std::nullopt;
    }
    case Axes::kQuantize:
      return QuantizedAxes(node, rank);
    case Axes::kPad:
      return PaddedAxes(node, rank);
    case Axes::kReduce: {
      const auto flags = ops::Reduce(node).MarkAxes(rank).value_or(std::nullopt);
      if (!flags || !std::ranges::contains(*flags, true)) return std::nullopt;
      return AxesWhere(rank, [&](size_t i) { return (*flags)[i]; });
    }
    case Axes::kSlice:
      return ops::CutsOf(node, rank).value_or(std::nullopt).transform([](const std::vector<ops::Cut>& cuts) {
        return AxisList(std::from_range, std::views::transform(cuts, &ops::Cut::axis));
      });
    case Axes::kTile: {
      const Ints repeats = ops::KnownInts(node.input(1)).value_or(Ints());
      return repeats.size() == rank ? std::optional(AxesWhere(rank, [&](size_t i) { return repeats[i] != 1; }))
                                    : std::nullopt;
    }
    case Axes::kFixed:
      return std::nullopt;
    default:
      return AxisAttribute(node, rank);
  }
}

bool IsAllUnits(std::span<const Dim> sizes) {
  return std::ranges::all_of(sizes, [](const Dim& size) { return size.Is(1); });
}

// The same change on a tensor that broadcasts against the one that it was made for.
std::optional<Change> Retarget(const Change& change, const Shape& shape) {
  if (change.kind() == Change::Kind::kMove) return change;
  const auto run = std::span(shape).subspan(change.at(), change.before().size());
  if (ProvablyEqual(run, change.before())) return change;
  if (!IsAllUnits(run)) return std::nullopt;
  return Change::Regroup(change.at(), Shape(run.size(), 1), Shape(change.after().size(), 1));
}

double CountOf(const Value& value) {
  // Only ratios matter, so any ordinary size will do for a symbol.
  constexpr int64_t kTypicalSize = 32;
  if (value.shape() == nullptr) return 1;
  double count = 1;
  for (const Dim& dim : *value.shape()) {
    const Dim size = Substitute(dim, [](const Atom& /*symbol*/) { return Dim(kTypicalSize); });
    count *= static_cast<double>(std::max<int64_t>(size.number().value_or(kTypicalSize), 1));
  }
  return count;
}

}  // namespace

std::optional<Frame> Frame::Of(const Node& node) {
  Frame frame(node);
  if (KindOf(node) == Axes::kFixed || !frame.FindAxes() || !frame.AddPorts()) return std::nullopt;
  return frame;
}

bool Frame::FindAxes() {
  const bool is_widest = KindOf(*node_) == Axes::kBroadcast || KindOf(*node_) == Axes::kMatMul;
  const Shape* shape = (is_widest ? node_->output(0) : node_->input(0))->shape();
  if (shape == nullptr) return false;
  rank_ = shape->size();
  auto worked = WorkedAxes(*node_, rank_);
  if (worked) worked_ = std::move(*worked);
  return worked.has_value();
}

bool Frame::AddPorts() {
  const Axes kind = KindOf(*node_);
  // A scale or bias that reaches beyond the normalized axes would have to change too.
  const auto stays_inside = [&](const Value* operand) {
    return operand == nullptr || (operand->shape() != nullptr && operand->shape()->size() <= worked_.size());
  };
  if (kind == Axes::kTrailing && !(stays_inside(node_->input(1)) && stays_inside(node_->input(2)))) return false;
  const bool broadcasts = kind == Axes::kBroadcast || kind == Axes::kMatMul;
  const bool takes_all =
      kind == Axes::kBroadcast || kind == Axes::kConcat || (kind == Axes::kMatMul && worked_.size() == 2);
  for (size_t slot = 0; slot < (takes_all ? node_->input_count() : 1); ++slot) {
    const Shape* shape = node_->input(slot)->shape();
    if (shape == nullptr || shape->size() > rank_ || (!broadcasts && shape->size() != rank_)) return false;
    if (kind == Axes::kMatMul && shape->size() < 2) return false;
    ports_.push_back({.value = node_->input(slot), .slot = slot, .missing = Range(0, rank_ - shape->size())});
  }
  for (size_t slot = 0; slot < node_->outputs().size(); ++slot) {
    const Value* output = node_->output(slot);
    if (output == nullptr || output->shape() == nullptr) return false;
    const bool drops_axes = output->shape()->size() != rank_;
    if (drops_axes && output->shape()->size() + worked_.size() != rank_) return false;
    ports_.push_back({.value = output, .is_output = true, .slot = slot, .missing = drops_axes ? worked_ : AxisList()});
  }
  return true;
}

bool Frame::KeepsPositions(const Chain& chain, size_t new_rank) const {
  const Axes kind = KindOf(*node_);
  if ((kind == Axes::kMatMul && new_rank < 2) || (kind == Axes::kChannels && new_rank < 3)) return false;
  return std::ranges::all_of(worked_, [&](size_t axis) {
    const auto position = AxisAfter(chain, axis);
    if (kind == Axes::kMatMul || kind == Axes::kTrailing) return position == axis + new_rank - rank_;
    return kind == Axes::kChannels ? position == axis : position.has_value();
  });
}

std::optional<std::vector<Chain>> Frame::Follow(const Chain& chain, const Value& entry) const {
  const size_t new_rank = ShapeAfter(chain, *entry.shape()).size();
  if (!KeepsPositions(chain, new_rank)) return std::nullopt;
  std::vector<Chain> chains;
  for (const Port& port : ports_) {
    auto own = ChainFor(port, chain, new_rank);
    if (!own) return std::nullopt;
    chains.push_back(std::move(*own));
  }
  return chains;
}

std::optional<Chain> Frame::ChainFor(const Port& port, const Chain& chain, size_t new_rank) const {
  Shape shape = *port.value->shape();
  if (!port.is_output && !port.is_whole() && IsAllUnits(shape) && shape.size() <= new_rank) return Chain();
  Chain own;
  const auto apply = [&](const Change& change) { shape = own.emplace_back(change).ShapeAfter(shape); };
  for (const size_t axis : port.missing) apply(Change::Add(axis));
  for (const Change& change : chain) {
    const auto retargeted = Retarget(change, shape);
    if (!retargeted) return std::nullopt;
    apply(*retargeted);
  }
  if (port.is_output) {
    AxisList dropped;
    for (const size_t axis : port.missing) dropped.push_back(AxisAfter(chain, axis).value_or(0));
    std::ranges::sort(dropped, std::greater());
    for (const size_t axis : dropped) apply(Change::Remove(axis));
  } else if (!port.is_whole()) {
    // Broadcasting puts these back.
    while (shape.size() > port.value->shape()->size() && shape.front().Is(1)) apply(Change::Remove(0));
  }
  return own;
}

void Frame::Renumber(const Chain& chain, const Value& entry, NodeBuilder& builder) const {
  const size_t new_rank = ShapeAfter(chain, *entry.shape()).size();
  Ints positions;
  for (const size_t axis : worked_) positions.push_back(static_cast<int64_t>(AxisAfter(chain, axis).value_or(0)));
  switch (KindOf(*node_)) {
    case Axes::kReduce:
    case Axes::kSlice:
      builder.SetAxes(positions);
      break;
    case Axes::kPad: {
      const Shape pads = ops::PadsOf(*node_, rank_).value_or(Shape());
      Ints moved(2 * new_rank, 0);
      for (size_t i = 0; i < worked_.size(); ++i) {
        moved[positions[i]] = pads[worked_[i]].constant();
        moved[positions[i] + new_rank] = pads[worked_[i] + rank_].constant();
      }
      builder.SetPads(moved);
      break;
    }
    case Axes::kTile: {
      const Ints repeats = ops::KnownInts(node_->input(1)).value_or(Ints());
      Ints moved(new_rank, 1);
      for (size_t i = 0; i < worked_.size(); ++i) moved[positions[i]] = repeats[worked_[i]];
      builder.SetInts(1, moved);
      break;
    }
    case Axes::kChannels:
    case Axes::kMatMul:
      break;
    default:
      // Counted from the back where it was, since fusers look for -1.
      if (!positions.empty())
        builder.Set("axis", positions.front() -
                                (node_->attribute_or<int64_t>("axis", 0) < 0 ? static_cast<int64_t>(new_rank) : 0));
  }
}

// Runtimes transpose around a Softmax that is not on the last axis, and reduce other axes more slowly. Two
// reductions, as in a decomposed normalization, must outweigh the two transposes around it.
double LayoutCost(const Node& node) {
  constexpr double kStridedSoftmax = 2;
  constexpr double kStridedReduction = 1.25;
  if (node.op() == Op::kTranspose) return CountOf(*node.input(0));
  const Axes kind = KindOf(node);
  const Shape* shape = kind == Axes::kSoftmax || kind == Axes::kReduce ? node.input(0)->shape() : nullptr;
  const auto worked = shape == nullptr ? std::nullopt : WorkedAxes(node, shape->size());
  if (!worked || IsAllUnits(std::span(*shape).subspan(worked->back() + 1))) return 0;
  return CountOf(*node.input(0)) * (kind == Axes::kSoftmax ? kStridedSoftmax : kStridedReduction);
}

}  // namespace whittle::axes
