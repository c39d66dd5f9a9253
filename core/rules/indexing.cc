// Gather with constant indices, and Range.

#include "core/ops/elements.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

Outcome GatherFrom(const Node& root, Patch& patch, const Value& data, const Ints& indices) {
  const Tensor constant = Tensor::OfInts(DType::kInt64, root.input(1)->contents()->shape(), indices);
  return patch.Replace(NodeBuilder(patch, root).SetInputs({&data, &patch.Constant(constant)}).Emit());
}

// Gather(Gather(x, i), j) => Gather(x, i[j])
Outcome ComposeGathers(const Node& root, Patch& patch) {
  static const m::Var x, i, j, inner;
  static const m::Pattern pattern = m::Gather(m::OneUse(m::Bind(inner, m::Gather(x, i))), j);
  const m::Match at = m::Find(pattern, root);
  if (!at || !AxisOf(root) || AxisOf(root) != AxisOf(at.node(inner)) || !ops::KnownLength(&at[i])) return NoMatch();
  const auto first = ops::KnownInts(&at[i]);
  auto indices = ops::KnownInts(&at[j]);
  if (!first || !indices) return Decline("the indices are not constant");
  for (int64_t& index : *indices) {
    const auto position = ops::ResolveAxis(index, first->size());
    if (!position) return Decline("an index is out of range");
    index = (*first)[*position];
  }
  return GatherFrom(root, patch, at[x], *indices);
}

// Gather(Concat(a, b), indices that all fall in b) => Gather(b, shifted indices)
Outcome GatherFromPart(const Node& root, Patch& patch) {
  static const m::Var concat, i;
  static const m::Pattern pattern = m::Gather(m::OneUse(m::Bind(concat, m::Concat())), i);
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  const auto axis = AxisOf(root);
  auto indices = ops::KnownInts(&at[i]);
  if (!axis || axis != AxisOf(at.node(concat)) || !indices || indices->empty()) return NoMatch();
  for (const Value* part : at.node(concat).inputs()) {
    const bool fits = part->shape() != nullptr && *axis < part->shape()->size();
    const int64_t length = fits ? (*part->shape())[*axis].number().value_or(-1) : -1;
    if (length < 0 || std::ranges::min(*indices) < 0) break;
    if (std::ranges::max(*indices) < length) return GatherFrom(root, patch, *part, *indices);
    for (int64_t& index : *indices) index -= length;
  }
  return Decline("the indices are not known to fall in one part");
}

// Range(a, b, step) + c => Range(a + c, b + c, step), where one of the sums is free
Outcome ShiftRange(const Node& root, Patch& patch) {
  constexpr int64_t kMaxShift = int64_t{1} << 30;
  static const m::Var range, start, limit, shift;
  static const m::Pattern pattern = m::Dynamic(m::OneUse(m::Bind(range, m::Range(start, limit))) + shift);
  for (const m::Match& at : m::Matches(pattern, root)) {
    if (at[shift].dtype() != DType::kInt64 || at[shift].type().static_shape() != Ints()) continue;
    const Interval amount = ops::ElementOf(&at[shift]).bounds();
    const Interval end = ops::ElementOf(&at[limit]).bounds();
    const bool is_moderate =
        std::max(amount.high, end.high) / kMaxShift < kMaxShift && std::min(amount.low, end.low) > -kMaxShift;
    if (ops::KnownInt(&at[start]) != 0 || !is_moderate)
      return Decline("the bounds would cost a node, or could overflow");
    const Value& shifted_limit = Emit(patch, Expr(at[limit]) + at[shift]);
    return patch.Replace(NodeBuilder(patch, at.node(range)).SetInput(0, &at[shift]).SetInput(1, &shifted_limit).Emit());
  }
  return NoMatch();
}

}  // namespace

std::vector<Rule> Indexing() {
  using enum Exactness;
  using enum Op;
  return {
      {"compose-gathers",
       "Two Gathers with constant indices on one axis become one",
       {kGather},
       kBitExact,
       ComposeGathers},
      {"gather-from-part",
       "A Gather that reads one part of a Concat reads it directly",
       {kGather},
       kBitExact,
       GatherFromPart},
      {"shift-range", "A scalar added to a Range is added to its bounds", {kAdd}, kBitExact, ShiftRange},
  };
}

}  // namespace whittle::rules
