// Cutting tensors apart and joining them: Slice, Split, Gather, Concat and ScatterND.

#include <map>
#include <ranges>

#include "core/ops/attributes.h"
#include "core/ops/slicing.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

std::optional<std::vector<ops::Cut>> CutsOf(const Node& slice) {
  const Shape* shape = slice.input(0)->shape();
  return shape == nullptr ? std::nullopt : ops::CutsOf(slice, shape->size()).value_or(std::nullopt);
}

// A Slice, Split, Concat, Tile or Gather that gives all of its input, in order => x
Outcome RemoveNoOpSlice(const Node& root, Patch& patch) {
  const Value& x = *root.input(0);
  bool is_whole = root.outputs().size() == 1 && HaveSameShape(x, *root.output(0));
  if (root.op() == Op::kConcat) is_whole = root.input_count() == 1;
  if (root.op() == Op::kSplit) is_whole = root.outputs().size() == 1;
  if (root.op() == Op::kSlice) {
    const auto cuts = CutsOf(root);
    is_whole = is_whole && cuts && std::ranges::all_of(*cuts, [](const ops::Cut& cut) { return cut.step == 1; });
  }
  if (root.op() == Op::kGather) {
    const auto indices = ops::KnownInts(root.input(1));
    is_whole = is_whole && indices && *indices == ops::AllAxes(indices->size());
  }
  return is_whole ? patch.Replace(x) : NoMatch();
}

// Concat(a, empty, Concat(b, c)) => Concat(a, b, c)
Outcome FlattenConcat(const Node& root, Patch& patch) {
  // Rebuilding a wide Concat for each input that changes would be quadratic.
  constexpr size_t kMaxParts = 256;
  const auto axis = AxisOf(root);
  if (!axis || root.input_count() > kMaxParts || root.output(0)->is_constant()) return NoMatch();
  std::vector<const Value*> parts;
  for (const Value* part : root.inputs()) {
    const Node* inner = SoleProducerIf(part, Op::kConcat);
    if (inner != nullptr && AxisOf(*inner) == axis && !part->is_constant()) {
      parts.append_range(inner->inputs());
    } else if (part->shape() == nullptr || *axis >= part->shape()->size() || !(*part->shape())[*axis].Is(0)) {
      parts.push_back(part);
    }
  }
  if (parts.empty() || parts.size() > kMaxParts || parts == root.inputs()) return NoMatch();
  return patch.Replace(parts.size() == 1 ? *parts.front() : NodeBuilder(patch, root).SetInputs(parts).Emit());
}

// Concat(Split(x)) => x
Outcome RejoinSplit(const Node& root, Patch& patch) {
  static const m::Var x, split;
  static const m::Pattern pattern = m::Concat(m::Bind(split, m::Split(x)));
  const m::Match at = m::Find(pattern, root);
  const bool rejoins = at && AxisOf(root) && AxisOf(root) == AxisOf(at.node(split)) &&
                       std::ranges::equal(root.inputs(), at.node(split).outputs());
  return rejoins ? patch.Replace(at[x]) : NoMatch();
}

// Two cuts of one axis as one, where the size is a number and both go forwards.
std::optional<ops::Cut> Compose(const ops::Cut& first, const ops::Cut& second, const Dim& size) {
  const ops::Stretch outer = ops::Resolve(first, size);
  const ops::Stretch inner = ops::Resolve(second, outer.count);
  const Dim step = Dim(first.step) * second.step;
  const Dim start = outer.first + inner.first * first.step;
  const Dim end = start + (inner.count - 1) * step + 1;
  if (first.step < 0 || second.step < 0 || !start.number() || !end.number() || !ProvablyAtLeast(inner.count, 1) ||
      !step.number())
    return std::nullopt;
  return ops::Cut{.axis = first.axis, .start = start, .end = end, .step = step.constant()};
}

// Slice(Slice(x)) => Slice(x)
Outcome MergeSlices(const Node& root, Patch& patch) {
  static const m::Var x, inner;
  static const m::Pattern pattern = m::Dynamic(m::Slice(m::OneUse(m::Bind(inner, m::Slice(x)))));
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  auto cuts = CutsOf(at.node(inner));
  const auto later = CutsOf(root);
  if (!cuts || !later) return NoMatch();
  for (const ops::Cut& cut : *later) {
    const auto same = std::ranges::find(*cuts, cut.axis, &ops::Cut::axis);
    const auto merged = same == cuts->end() ? cut : Compose(*same, cut, (*at[x].shape())[cut.axis]);
    if (!merged) return Decline("the cuts of one axis do not compose at every size", Remedy::kDim);
    (same == cuts->end() ? cuts->emplace_back() : *same) = *merged;
  }
  Ints starts;
  Ints ends;
  Ints axes;
  Ints steps;
  for (const ops::Cut& cut : *cuts) {
    if (!cut.start.number() || !cut.end.number()) return Decline("a bound is dynamic");
    starts.push_back(cut.start.constant());
    ends.push_back(cut.end.constant());
    axes.push_back(static_cast<int64_t>(cut.axis));
    steps.push_back(cut.step);
  }
  return patch.Replace(NodeBuilder(patch, root).SetInput(0, &at[x]).SetCuts(starts, ends, axes, steps).Emit());
}

struct Span {
  size_t axis;
  int64_t first;
  int64_t count;
};

std::optional<Span> SpanOf(const Node& node) {
  const auto cuts = node.op() == Op::kSlice ? CutsOf(node) : std::nullopt;
  if (!cuts || cuts->size() != 1 || cuts->front().step != 1) return std::nullopt;
  const auto [first, count] = ops::Resolve(cuts->front(), (*node.input(0)->shape())[cuts->front().axis]);
  if (!first.number() || count.number().value_or(0) <= 0) return std::nullopt;
  return Span{.axis = cuts->front().axis, .first = first.constant(), .count = count.constant()};
}

// Slices that tile one axis of x => Split(x)
Outcome SplitForSlices(const Node& root, Patch& patch) {
  constexpr size_t kMaxConsumers = 64;
  const Value& x = *root.input(0);
  const auto own = SpanOf(root);
  if (!own || own->first != 0 || x.is_constant() || x.facts().elements || x.use_count() > kMaxConsumers ||
      x.graph() != root.graph())
    return NoMatch();
  std::map<int64_t, std::pair<const Node*, int64_t>> by_start = {{0, {&root, own->count}}};
  for (const Use& use : x.uses()) {
    const auto span = use.slot() == 0 && use.user().graph() == root.graph() && use.user().is_needed()
                          ? SpanOf(use.user())
                          : std::nullopt;
    if (span && span->axis == own->axis) by_start.emplace(span->first, std::pair(&use.user(), span->count));
  }
  std::vector<const Node*> slices;
  Ints sizes;
  int64_t covered = 0;
  for (; by_start.contains(covered); covered += sizes.back()) {
    slices.push_back(by_start[covered].first);
    sizes.push_back(by_start[covered].second);
  }
  if (slices.size() < 2 || !(*x.shape())[own->axis].Is(covered)) return NoMatch();
  // Another slice's consumers may come before the root.
  patch.MoveTo(FirstPositionAfter(x, *root.graph()));
  const Node& split = EmitSplit(patch, x, static_cast<int64_t>(own->axis), sizes);
  for (size_t i = 0; i < slices.size(); ++i) patch.Substitute(*slices[i]->output(0), *split.output(i));
  return patch.Done();
}

// ScatterND(x, [[0], [1], ...], updates) => updates
Outcome RemoveFullScatter(const Node& root, Patch& patch) {
  const auto indices = ops::KnownInts(root.input(1));
  if (!indices || *root.input(1)->shape() != Shape{std::ssize(*indices), 1} ||
      *indices != ops::AllAxes(indices->size()) || !HaveSameShape(*root.input(0), *root.input(2))) {
    return NoMatch();
  }
  if (ops::Attributes(root).String("reduction") != "none") return Decline("it combines the updates with the data");
  return patch.Replace(*root.input(2));
}

}  // namespace

std::vector<Rule> Slices() {
  using enum Exactness;
  using enum Op;
  return {
      {"remove-whole-piece",
       "A Slice, Split, Concat, Tile or Gather that gives its whole input goes",
       {kSlice, kSplit, kConcat, kTile, kGather},
       kBitExact,
       RemoveNoOpSlice},
      {"rejoin-split", "A Concat of all the slices of a Split goes", {kConcat}, kBitExact, RejoinSplit},
      {"flatten-concat",
       "A Concat takes in the Concats that it reads, and drops empty parts",
       {kConcat},
       kBitExact,
       FlattenConcat},
      {"merge-slices", "Two Slices in a row become one", {kSlice}, kBitExact, MergeSlices},
      {"split-for-slices", "Slices that tile one axis become a Split", {kSlice}, kBitExact, SplitForSlices},
      {"remove-full-scatter",
       "A ScatterND that overwrites everything is its updates",
       {kScatterND},
       kBitExact,
       RemoveFullScatter},
  };
}

}  // namespace whittle::rules
