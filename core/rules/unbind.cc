// Nodes that take an axis apart, as torch.unbind does, or reorder its slices.

#include <expected>
#include <ranges>
#include <span>

#include "core/ops/reshape_shapes.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

constexpr int64_t kMaxSlices = 16;

// x[0], x[1], ... along one axis, which they drop. Nothing else reads x.
struct Unbinding {
  const Value* x;
  size_t axis;
  std::vector<const Value*> slices;
};

std::optional<Unbinding> ByGathers(const Node& root) {
  const Value& x = *root.input(0);
  const auto axis = AxisOf(root);
  if (!axis || x.use_count() > kMaxSlices || !(*x.shape())[*axis].Is(static_cast<int64_t>(x.use_count())))
    return std::nullopt;
  Unbinding found{.x = &x, .axis = *axis, .slices = std::vector<const Value*>(x.use_count())};
  for (const Use& use : x.uses()) {
    const Node& gather = use.user();
    if (gather.op() != Op::kGather || gather.graph() != x.graph() || !HasRank(gather.input(1), 0) ||
        AxisOf(gather) != axis)
      return std::nullopt;
    const auto position = ops::ResolveAxis(ops::KnownInt(gather.input(1)).value_or(kMaxSlices), found.slices.size());
    if (position) found.slices[*position] = gather.output(0);
  }
  return std::ranges::contains(found.slices, nullptr) ? std::nullopt : std::optional(found);
}

std::optional<Unbinding> BySqueezes(const Node& split) {
  const Value& x = *split.input(0);
  const auto axis = AxisOf(split);
  if (!axis || SoleProducer(&x) == nullptr || split.outputs().size() > kMaxSlices ||
      !(*x.shape())[*axis].Is(std::ssize(split.outputs())))
    return std::nullopt;
  Shape rest = *x.shape();
  rest.erase(rest.begin() + static_cast<ptrdiff_t>(*axis));
  Unbinding found{.x = &x, .axis = *axis};
  for (const Value* slice : split.outputs()) {
    const Node* squeeze = slice == nullptr ? nullptr : SoleConsumer(*slice);
    if (squeeze == nullptr || squeeze->op() != Op::kSqueeze || slice->shape() == nullptr ||
        !(*slice->shape())[*axis].Is(1) || squeeze->output(0)->shape() == nullptr ||
        !ProvablyEqual(*squeeze->output(0)->shape(), rest))
      return std::nullopt;
    found.slices.push_back(squeeze->output(0));
  }
  return found;
}

// The order of the axes after a Transpose.
class Permutation {
 public:
  static Permutation Identity(size_t rank) { return Permutation(ops::AllAxes(rank)); }
  // Nothing unless it permutes the axes of this rank.
  static std::optional<Permutation> Of(const Node& transpose, size_t rank) {
    Ints sources = ops::PermutationOf(transpose).value_or(Ints());
    return std::ranges::is_permutation(sources, ops::AllAxes(rank)) ? std::optional(Permutation(std::move(sources)))
                                                                    : std::nullopt;
  }

  const Ints& sources() const { return sources_; }
  bool is_identity() const { return std::ranges::is_sorted(sources_); }
  int64_t DestinationOf(int64_t source) const { return std::ranges::find(sources_, source) - sources_.begin(); }

  // The same, for an input that lacks this axis.
  Permutation Without(int64_t source) const {
    Ints rest = sources_;
    std::erase(rest, source);
    for (int64_t& axis : rest) axis -= axis > source ? 1 : 0;
    return Permutation(std::move(rest));
  }

 private:
  explicit Permutation(Ints sources) : sources_(std::move(sources)) {}

  Ints sources_;
};

// Split(Transpose(Reshape(source, shape))), into slices of one length.
struct SplitPlan {
  const Value* source;
  Ints shape;
  Permutation permutation;
  int64_t axis;
  int64_t length;
};

// Merges the unbound axis into the one after it, where each index is then a run.
std::expected<SplitPlan, Refusal> PlanSplit(const Node& reshape, const Permutation& permutation, size_t unbound_axis) {
  const Value& source = *reshape.output(0);
  const int64_t axis = permutation.sources()[unbound_axis];
  Shape merged = *source.shape();
  const int64_t length = axis + 1 < std::ssize(merged) ? merged[axis + 1].number().value_or(0) : 0;
  if (length <= 0) return std::unexpected("no axis of a fixed size follows the unbound one");
  merged[axis + 1] = merged[axis] * length;
  merged.erase(merged.begin() + axis);
  const auto shape = ops::ConstantShapeOperand(*source.shape(), merged, ops::SizesKnownPositive(reshape));
  if (!shape) return std::unexpected(Refusal("no constant shape operand is right at every size", Remedy::kDim));
  const Permutation rest = permutation.Without(axis);
  return SplitPlan{
      .source = &source, .shape = *shape, .permutation = rest, .axis = rest.DestinationOf(axis), .length = length};
}

Outcome EmitPlan(Patch& patch, const SplitPlan& plan, std::span<const Value* const> slices) {
  const Value* whole = &EmitReshape(patch, *plan.source, plan.shape);
  if (!plan.permutation.is_identity()) whole = &EmitTranspose(patch, *whole, plan.permutation.sources());
  const Node& split = EmitSplit(patch, *whole, plan.axis, Ints(slices.size(), plan.length));
  for (size_t i = 0; i < slices.size(); ++i) patch.Substitute(*slices[i], *split.output(i));
  return patch.Done();
}

// An unbind of an axis that a Reshape made => a Split of the axis after it, which takes that one in
Outcome SplitForUnbind(const Node& root, Patch& patch) {
  static const m::Var reshaped, transpose;
  static const m::Pattern reshape = m::Bind(reshaped, m::Reshape());
  static const m::Pattern pattern =
      m::Dynamic(m::AnyOf({reshape, m::Bind(transpose, m::Transpose(m::OneUse(reshape)))}));
  const m::Match at = m::Find(pattern, root.input(0));
  if (!at || at[reshaped].shape() == nullptr) return NoMatch();
  const auto unbind = root.op() == Op::kGather ? ByGathers(root) : BySqueezes(root);
  if (!unbind || unbind->slices.size() < 2 || unbind->x->is_pinned()) return NoMatch();
  const size_t rank = at[reshaped].shape()->size();
  const auto permutation = at.has(transpose) ? Permutation::Of(at.node(transpose), rank) : Permutation::Identity(rank);
  if (!permutation || unbind->axis >= rank) return NoMatch();

  const auto plan = PlanSplit(at.node(reshaped), *permutation, unbind->axis);
  if (!plan) return Decline(plan.error());
  patch.MoveTo(FirstPositionAfter(*unbind->x, *root.graph()));
  return EmitPlan(patch, *plan, unbind->slices);
}

// Concat(the slices of Split(x), in another order) => Gather(x), as for a roll
Outcome GatherForSlices(const Node& root, Patch& patch) {
  static const m::Var first_slice;
  static const m::Pattern pattern = m::Dynamic(m::Concat(m::OneUse(m::Bind(first_slice, m::Split()))));
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  const Node* split = &at.node(first_slice);
  const auto axis = AxisOf(root);
  if (!axis || axis != AxisOf(*split) || root.input_count() > kMaxSlices ||
      !std::ranges::is_permutation(root.inputs(), split->outputs()) ||
      !std::ranges::all_of(root.inputs(), SoleProducer) || std::ranges::equal(root.inputs(), split->outputs()))
    return NoMatch();
  const Shape& shape = *split->input(0)->shape();
  constexpr int64_t kMinRunLength = 32;
  if (shape[*axis].number().value_or(kSmallElements + 1) > kSmallElements ||
      !ProvablyAtLeast(Product(std::span(shape).subspan(*axis + 1)), kMinRunLength))
    return Decline("a Gather would need many indices, or copy short runs");
  const auto length_of = [&](const Value* slice) {
    return HasRank(slice, shape.size()) ? (*slice->shape())[*axis].number().value_or(0) : 0;
  };
  Ints indices;
  for (const Value* part : root.inputs()) {
    int64_t first = 0;
    for (size_t i = 0; split->output(i) != part; ++i) first += length_of(split->output(i));
    if (length_of(part) > kSmallElements) return NoMatch();
    indices.append_range(std::views::iota(first, first + length_of(part)));
  }
  if (!shape[*axis].Is(std::ssize(indices))) return NoMatch();
  return patch.Replace(patch.Emit(Op::kGather, {split->input(0), &IntsConstant(patch, indices)},
                                  {{"axis", static_cast<int64_t>(*axis)}}));
}

}  // namespace

std::vector<Rule> Unbind() {
  using enum Exactness;
  using enum Op;
  return {
      {"split-for-picks",
       "An unbind of an axis that a Reshape made becomes one Split",
       {kGather, kSplit},
       kBitExact,
       SplitForUnbind},
      {"gather-for-pieces",
       "A Split whose slices are joined in another order becomes a Gather",
       {kConcat},
       kBitExact,
       GatherForSlices},
  };
}

}  // namespace whittle::rules
