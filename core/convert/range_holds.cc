#include "core/convert/range_holds.h"

#include "core/ops/op_def.h"

namespace whittle::convert {
namespace {

constexpr const char* kTooLarge = "its values are too large for the type";
constexpr const char* kTooSmall = "its values are too small for the type";

// A tiny bias is lost beside what it is added to in any case.
bool IsBias(const Use& use) {
  const Node& node = use.user();
  const bool is_layer = ops::IsProduct(node) || ops::NameHasTrait(node, ops::Trait::kNormalizes);
  return node.op() == Op::kAdd || node.op() == Op::kSub ||
         (is_layer && use.slot() >= 2 && node.op() != Op::kMsMatMulNBits && node.op() != Op::kAttention);
}

// Each of its elements matters by itself, however small it is beside the others.
bool IsDivisorOrScale(const Use& use) {
  constexpr size_t kVariance = 4;
  const Op op = use.user().op();
  return ((op == Op::kDiv || op == Op::kDequantizeLinear) && use.slot() == 1) ||
         (op == Op::kBatchNormalization && use.slot() == kVariance);
}

}  // namespace

void HoldOutOfRange(const TypeGroups& groups, const ValueRanges& ranges, Holds& holds) {
  const DType half = groups.change().to;
  for (const Value* value : groups.values()) {
    const Magnitudes* magnitudes = ranges.Of(*value);
    if (magnitudes == nullptr) continue;
    const bool is_stored = StoredTensor(*value) != nullptr;
    const Fit fit = FitOf(magnitudes->largest, half, is_stored);
    if (fit == Fit::kTooLarge || (fit == Fit::kTooSmall && !is_stored))
      holds.Add(*value, fit == Fit::kTooLarge ? kTooLarge : kTooSmall);
    for (const Use& use : value->uses()) {
      const bool loses_elements = magnitudes->smallest < SmallestNormal(half) && IsDivisorOrScale(use);
      if (is_stored && (loses_elements || (fit == Fit::kTooSmall && !IsBias(use)))) holds.Add(use.user(), kTooSmall);
    }
  }
  for (const Node* node : groups.nodes()) {
    if (ranges.WasMissed(*node))
      holds.Add(*node, "no input gave it an element to work on; --calibration can have one that does");
  }
}

}  // namespace whittle::convert
