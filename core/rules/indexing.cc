// Gather with constant indices, and Range.

#include "core/ops/elements.h"
#include "core/rewrite/builders.h"
#include "core/rules/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

Outcome GatherFrom(const Node& root, Patch& patch, const Value& data, const Ints& indices) {
  const Tensor constant = Tensor::OfInts(DType::kInt64, root.input(1)->contents()->shape(), indices);
  return patch.Replace(Draft(patch, root).SetInputs({&data, &patch.Constant(constant)}).Emit());
}

// Gather(Gather(x, i), j) => Gather(x, i[j])
Outcome ComposeGathers(const Node& root, Patch& patch) {
  const Node* inner = SoleProducerIf(root.input(0), Op::kGather);
  if (inner == nullptr || !AxisOf(root) || AxisOf(root) != AxisOf(*inner) || !ops::KnownLength(inner->input(1)))
    return NoMatch();
  const auto first = ops::KnownInts(inner->input(1));
  auto indices = ops::KnownInts(root.input(1));
  if (!first || !indices) return Decline("the indices are not constant");
  for (int64_t& index : *indices) {
    const auto place = ops::ResolveAxis(index, first->size());
    if (!place) return Decline("an index is out of range");
    index = (*first)[*place];
  }
  return GatherFrom(root, patch, *inner->input(0), *indices);
}

// Gather(Concat(a, b), indices that all fall in b) => Gather(b, shifted indices)
Outcome GatherFromPart(const Node& root, Patch& patch) {
  const Node* concat = SoleProducerIf(root.input(0), Op::kConcat);
  const auto axis = AxisOf(root);
  auto indices = ops::KnownInts(root.input(1));
  if (concat == nullptr || !axis || axis != AxisOf(*concat) || !indices || indices->empty()) return NoMatch();
  for (const Value* part : concat->inputs()) {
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
  constexpr int64_t kLargestShift = int64_t{1} << 30;
  for (const size_t slot : {0, 1}) {
    const Node* range = SoleProducerIf(root.input(slot), Op::kRange);
    const Value* shift = root.input(1 - slot);
    if (range == nullptr || shift->dtype() != DType::kInt64 || shift->type().static_shape() != Ints() ||
        root.output(0)->is_constant())
      continue;
    const Interval amount = ops::ElementOf(shift).bounds();
    const Interval limit = ops::ElementOf(range->input(1)).bounds();
    const bool is_moderate = std::max(amount.high, limit.high) / kLargestShift < kLargestShift &&
                             std::min(amount.low, limit.low) > -kLargestShift;
    if (ops::KnownInt(range->input(0)) != 0 || !is_moderate)
      return Decline("the bounds would cost a node, or could overflow");
    return patch.Replace(
        Draft(patch, *range).SetInput(0, shift).SetInput(1, &patch.Emit(Op::kAdd, {range->input(1), shift})).Emit());
  }
  return NoMatch();
}

}  // namespace

std::vector<Rule> Indexing() {
  return {
      {.name = "compose-gathers",
       .description = "Two Gathers with constant indices on one axis become one",
       .roots = {Op::kGather},
       .apply = ComposeGathers},
      {.name = "gather-from-part",
       .description = "A Gather that reads one part of a Concat reads it directly",
       .roots = {Op::kGather},
       .apply = GatherFromPart},
      {.name = "shift-range",
       .description = "A scalar added to a Range is added to its bounds",
       .roots = {Op::kAdd},
       .apply = ShiftRange},
  };
}

}  // namespace whittle::rules
