#include <ranges>

#include "core/ops/op_def.h"
#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Those that give a lone element back, and that can be done in stages.
std::vector<Op> PlainReductions() {
  return {Op::kReduceMax, Op::kReduceMean, Op::kReduceMin, Op::kReduceProd, Op::kReduceSum};
}

// ReduceSum(x, axes of size 1) => x
Outcome RemoveUnitReduction(const Node& root, Patch& patch) {
  const auto axes = ops::Reduce(root).axes();
  const auto is_unit = [&](int64_t axis) { return (*root.input(0)->shape())[axis].Is(1); };
  // The result has no shape where runtimes differ on it.
  if (!axes || !std::ranges::all_of(*axes, is_unit) || root.output(0)->shape() == nullptr) return NoMatch();
  return patch.Replace(ops::Reduce(root).keeps_dims() || axes->empty()
                           ? *root.input(0)
                           : EmitWithAxes(patch, Op::kSqueeze, *root.input(0), *axes));
}

// Unsqueeze(Reduce(x)) => Reduce(x, keepdims), and Squeeze(Reduce(x, keepdims)) => Reduce(x)
Outcome ToggleKeepDims(const Node& root, Patch& patch) {
  const Node* reduce = SoleProducer(root.input(0));
  if (reduce == nullptr || ops::DefOf(reduce->op()).axes != ops::Axes::kReduce || root.output(0)->shape() == nullptr)
    return NoMatch();
  const auto axes = ops::Reduce(*reduce).axes();
  if (!axes || axes->empty()) return NoMatch();
  const bool keeps = !ops::Reduce(*reduce).keeps_dims();
  Shape other;
  for (const auto& [axis, size] : std::views::enumerate(*reduce->input(0)->shape())) {
    const bool is_reduced = std::ranges::contains(*axes, axis);
    if (keeps || !is_reduced) other.push_back(is_reduced ? 1 : size);
  }
  if (!ProvablyEqual(other, *root.output(0)->shape())) return NoMatch();
  return patch.Replace(NodeBuilder(patch, *reduce).Set("keepdims", int64_t{keeps ? 1 : 0}).Emit());
}

// Runtimes may add one term after another, so the rounding error grows with the length of a sum. In ONNX Runtime a
// float32 sum of 3000 by 3000 terms is right in two stages, and 7% off in one.
bool IsShortSum(const Shape& shape, const Ints& axes) {
  constexpr int64_t kMaxTerms = 1024;
  Shape summed;
  for (const int64_t axis : axes) summed.push_back(shape[axis]);
  const std::optional<int64_t> terms = Product(summed).number();
  return terms && *terms <= kMaxTerms;
}

// ReduceSum(ReduceSum(x, a), b) => ReduceSum(x, a and b)
Outcome MergeReductions(const Node& root, Patch& patch) {
  static const m::Var first;
  static const m::Pattern pattern = m::AnyOp(m::OneUse(first));
  const m::Match at = m::Find(pattern, root);
  if (!at || at.node(first).op() != root.op()) return NoMatch();
  const Node* inner = &at.node(first);
  auto axes = ops::Reduce(*inner).axes();
  const auto later = ops::Reduce(root).axes();
  if (!axes || !later || axes->empty() || later->empty() ||
      ops::Reduce(root).keeps_dims() != ops::Reduce(*inner).keeps_dims())
    return NoMatch();
  if (!IsFloatingPoint(root.output(0)->dtype())) return Decline("integers truncate or saturate at each stage");
  const bool is_16_bit = BitWidth(root.output(0)->dtype()) <= 16;
  const bool adds = root.op() == Op::kReduceSum || root.op() == Op::kReduceMean;
  if (root.op() == Op::kReduceProd || (is_16_bit && adds)) return Decline("one stage could overflow where two do not");
  const Shape& shape = *inner->input(0)->shape();
  // The mean of nothing is not the same in one stage as in two.
  if (root.op() == Op::kReduceMean && ops::MayBeEmpty(*inner->input(0))) return Decline("the input may be empty");
  Ints survivors = ops::AllAxes(shape.size());
  if (!ops::Reduce(*inner).keeps_dims())
    std::erase_if(survivors, [&](int64_t axis) { return std::ranges::contains(*axes, axis); });
  for (const int64_t axis : *later) {
    if (!std::ranges::contains(*axes, survivors[axis])) axes->push_back(survivors[axis]);
  }
  std::ranges::sort(*axes);
  if (adds && !IsShortSum(shape, *axes)) return Decline("one long sum is less accurate than two short ones");
  return patch.Replace(NodeBuilder(patch, root).SetInput(0, inner->input(0)).SetAxes(*axes).Emit());
}

}  // namespace

std::vector<Rule> Reductions() {
  using enum Exactness;
  using enum Op;
  return {
      {"remove-unit-reduction", "A sum, mean, product or extreme over axes of size 1 goes", PlainReductions(),
       kSameArithmetic, RemoveUnitReduction},
      {"toggle-keepdims",
       "A reduction keeps or drops its axes itself, in place of the node after it",
       {kUnsqueeze, kSqueeze, kReshape, kFlatten},
       kBitExact,
       ToggleKeepDims},
      {"merge-reductions", "Two reductions of one kind become one", PlainReductions(), kRounding, MergeReductions},
  };
}

}  // namespace whittle::rules
