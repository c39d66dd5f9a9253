#include <ranges>

#include "core/ops/op_def.h"
#include "core/rewrite/builders.h"
#include "core/rules/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Those that give a lone element back, and that can be done in stages.
std::vector<Op> PlainReductions() {
  return {Op::kReduceMax, Op::kReduceMean, Op::kReduceMin, Op::kReduceProd, Op::kReduceSum};
}

std::optional<Ints> AxesOf(const Node& reduce) {
  const Shape* shape = reduce.input(0)->shape();
  const auto flags = shape == nullptr ? std::nullopt : ops::ReducedAxes(reduce, shape->size()).value_or(std::nullopt);
  if (!flags) return std::nullopt;
  Ints axes = ops::AllAxes(flags->size());
  std::erase_if(axes, [&](int64_t axis) { return !(*flags)[axis]; });
  return axes;
}

// ReduceSum(x, axes of size 1) => x
Outcome RemoveUnitReduction(const Node& root, Patch& patch) {
  const auto axes = AxesOf(root);
  const auto is_unit = [&](int64_t axis) { return (*root.input(0)->shape())[axis].Is(1); };
  // The result has no shape where runtimes differ on it.
  if (!axes || !std::ranges::all_of(*axes, is_unit) || root.output(0)->shape() == nullptr) return NoMatch();
  return patch.Replace(ops::KeepsAxes(root) || axes->empty()
                           ? *root.input(0)
                           : EmitWithAxes(patch, Op::kSqueeze, *root.input(0), *axes));
}

// Unsqueeze(Reduce(x)) => Reduce(x, keepdims), and Squeeze(Reduce(x, keepdims)) => Reduce(x)
Outcome ToggleKeepDims(const Node& root, Patch& patch) {
  const Node* reduce = SoleProducer(root.input(0));
  if (reduce == nullptr || ops::DefOf(reduce->op()).axes != ops::Axes::kReduce || root.output(0)->shape() == nullptr)
    return NoMatch();
  const auto axes = AxesOf(*reduce);
  if (!axes || axes->empty()) return NoMatch();
  const bool keeps = !ops::KeepsAxes(*reduce);
  Shape other;
  for (const auto& [axis, size] : std::views::enumerate(*reduce->input(0)->shape())) {
    const bool is_reduced = std::ranges::contains(*axes, axis);
    if (keeps || !is_reduced) other.push_back(is_reduced ? 1 : size);
  }
  if (!ProvablyEqual(other, *root.output(0)->shape())) return NoMatch();
  return patch.Replace(Draft(patch, *reduce).Set("keepdims", int64_t{keeps ? 1 : 0}).Emit());
}

// ReduceSum(ReduceSum(x, a), b) => ReduceSum(x, a and b)
Outcome MergeReductions(const Node& root, Patch& patch) {
  const Node* inner = SoleProducerIf(root.input(0), root.op());
  auto axes = inner == nullptr ? std::nullopt : AxesOf(*inner);
  const auto later = AxesOf(root);
  if (!axes || !later || axes->empty() || later->empty() || ops::KeepsAxes(root) != ops::KeepsAxes(*inner))
    return NoMatch();
  if (!IsFloatingPoint(root.output(0)->dtype())) return Decline("integers truncate or saturate at each stage");
  const bool is_half = BitWidth(root.output(0)->dtype()) <= 16;
  if (root.op() == Op::kReduceProd || (is_half && root.op() != Op::kReduceMax && root.op() != Op::kReduceMin))
    return Decline("one stage could overflow where two do not");
  const Shape& shape = *inner->input(0)->shape();
  // The mean of nothing is not the same in one stage as in two.
  if (root.op() == Op::kReduceMean && ops::MayBeEmpty(*inner->input(0))) return Decline("the input may be empty");
  Ints survivors = ops::AllAxes(shape.size());
  if (!ops::KeepsAxes(*inner))
    std::erase_if(survivors, [&](int64_t axis) { return std::ranges::contains(*axes, axis); });
  for (const int64_t axis : *later) {
    if (!std::ranges::contains(*axes, survivors[axis])) axes->push_back(survivors[axis]);
  }
  std::ranges::sort(*axes);
  return patch.Replace(Draft(patch, root).SetInput(0, inner->input(0)).SetAxes(*axes).Emit());
}

}  // namespace

std::vector<Rule> Reductions() {
  return {
      {.name = "remove-unit-reduction",
       .description = "A sum, mean, product or extreme over axes of size 1 goes",
       .roots = PlainReductions(),
       .numerics = Numerics::kRounding,
       .keeps_arithmetic = true,
       .apply = RemoveUnitReduction},
      {.name = "toggle-keepdims",
       .description = "A reduction keeps or drops its axes itself, in place of the node after it",
       .roots = {Op::kUnsqueeze, Op::kSqueeze, Op::kReshape, Op::kFlatten},
       .apply = ToggleKeepDims},
      {.name = "merge-reductions",
       .description = "Two reductions of one kind become one",
       .roots = PlainReductions(),
       .numerics = Numerics::kRounding,
       .apply = MergeReductions},
  };
}

}  // namespace whittle::rules
