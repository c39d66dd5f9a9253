#include "core/rewrite/miscompiled_pairs.h"

#include <algorithm>
#include <utility>

#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/views.h"

namespace whittle {
namespace {

bool Reduces(const Node& node) { return ops::DefOf(node.op()).axes == ops::Axes::kReduce; }

// It moves the Unsqueeze behind the reduction, and renumbers its axes as if the reduced ones were dropped.
bool MisplacesNewAxis(const Node& unsqueeze, const Ints& reduced, size_t rank) {
  const auto added = ops::ResolveAxes(ops::ListOf(unsqueeze, "axes", 1).values.value_or(Ints()), rank);
  return added && !added->empty() && !reduced.empty() && std::cmp_less(reduced.front() + 1, std::ranges::max(*added));
}

// Whether the axes that a reduction leaves are transposed, but only those of size 1 change their place.
bool MovesOnlyUnitAxes(const Node& transpose, const Ints& reduced) {
  const Ints perm = ops::PermutationOf(transpose).value_or(Ints());
  const Shape* shape = transpose.output(0)->shape();
  if (shape == nullptr || shape->size() != perm.size()) return false;
  Ints left;
  Ints long_ones;
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    if (std::ranges::contains(reduced, static_cast<int64_t>(axis))) continue;
    left.push_back(perm[axis]);
    if (!(*shape)[axis].Is(1)) long_ones.push_back(perm[axis]);
  }
  return !long_ones.empty() && !std::ranges::is_sorted(left) && std::ranges::is_sorted(long_ones);
}

// It takes a Reshape or a Transpose that moves an axis of size 1 for the Unsqueeze that `keepdims` would replace.
bool DiffersInUnitAxesAlone(const Shape* before, const Shape* after) {
  if (before == nullptr || after == nullptr || before->size() != after->size() || *before == *after) return false;
  const auto without_ones = [](Shape shape) {
    std::erase(shape, Dim(1));
    return shape;
  };
  return without_ones(*before) == without_ones(*after);
}

}  // namespace

bool OpenVinoMiscompiles(const Value& operand, const Node& consumer) {
  const Node* producer = operand.producer();
  if (producer == nullptr || operand.shape() == nullptr || operand.is_constant()) return false;
  if (consumer.op() == Op::kReshape || consumer.op() == Op::kTranspose)
    return Reduces(*producer) && !ops::Reduce(*producer).keeps_dims() &&
           DiffersInUnitAxesAlone(operand.shape(), consumer.output(0)->shape());
  if (!Reduces(consumer)) return false;
  const Ints reduced = ops::Reduce(consumer).axes().value_or(Ints());
  if (ops::Reduce(consumer).keeps_dims())
    return producer->op() == Op::kUnsqueeze && MisplacesNewAxis(*producer, reduced, operand.shape()->size());
  return producer->op() == Op::kTranspose && MovesOnlyUnitAxes(*producer, reduced);
}

bool OrtLosesWeight(const Value& old_value, const Value& replacement) {
  if (!replacement.is_constant() || replacement.graph() == nullptr || replacement.graph() == old_value.graph())
    return false;
  const auto is_weight = [](const Use& use) {
    return use.slot() == 1 && (use.user().op() == Op::kMatMul || use.user().op() == Op::kGemm);
  };
  return std::ranges::any_of(old_value.uses(), [&](const Use& use) {
    const Node& user = use.user();
    return user.op() == Op::kDequantizeLinear && user.graph() == old_value.graph() && user.input(0)->is_constant() &&
           std::ranges::any_of(user.output(0)->uses(), is_weight);
  });
}

bool GuardsCodes(const Node& node) {
  const auto has_cast_scales = [](const Use& use) {
    const Value* scales = use.user().op() == Op::kMsMatMulNBits && use.slot() == 1 ? use.user().input(2) : nullptr;
    return ops::ProducerIf(scales, Op::kCast) != nullptr;
  };
  return node.op() == Op::kReshape && std::ranges::any_of(node.output(0)->uses(), has_cast_scales);
}

}  // namespace whittle
