#include "core/rewrite/position_lengths.h"

#include <algorithm>

#include "core/ops/operands.h"

namespace whittle {
namespace {

constexpr size_t kIndices = 1;
constexpr size_t kEnds = 2;

bool HasUse(const Node& node, Op op, size_t slot, bool (*accepts)(const Node& user)) {
  return node.output(0) != nullptr && std::ranges::any_of(node.output(0)->uses(), [&](const Use& use) {
           return use.user().op() == op && use.slot() == slot && accepts(use.user());
         });
}

bool SlicesPositionTable(const Node& slice) {
  const auto is_embedding = [](const Node& gather) { return gather.input(0)->is_constant(); };
  return slice.input(0)->is_constant() && HasUse(slice, Op::kGather, kIndices, is_embedding);
}

bool IsEndOfPositionSlice(const Node& unsqueeze) { return HasUse(unsqueeze, Op::kSlice, kEnds, SlicesPositionTable); }

// Exporters add the length of a past that is not there.
bool AddsZero(const Node& node) { return node.op() == Op::kAdd && ops::KnownInt(node.input(1)) == 0; }

bool FeedsSliceEnd(const Node& node) { return HasUse(node, Op::kUnsqueeze, 0, IsEndOfPositionSlice); }

bool GathersLength(const Node& node) {
  const Node* shape = node.op() == Op::kGather ? ops::ProducerIf(node.input(0), Op::kShape) : nullptr;
  const auto passes_it_on = [](const Node& add) { return AddsZero(add) && FeedsSliceEnd(add); };
  return shape != nullptr && shape->input(0)->role() == Value::Role::kInput &&
         (FeedsSliceEnd(node) || HasUse(node, Op::kAdd, 0, passes_it_on));
}

bool UnsqueezesLength(const Node& unsqueeze) {
  const Node* source = unsqueeze.input(0)->producer();
  if (source != nullptr && AddsZero(*source)) source = source->input(0)->producer();
  return source != nullptr && IsEndOfPositionSlice(unsqueeze) && GathersLength(*source);
}

}  // namespace

bool IsLengthOfPositions(const Value& value) {
  const Node* node = value.producer();
  if (node == nullptr) return false;
  if (node->op() == Op::kShape) return HasUse(*node, Op::kGather, 0, GathersLength);
  return node->op() == Op::kUnsqueeze ? UnsqueezesLength(*node) : GathersLength(*node);
}

}  // namespace whittle
