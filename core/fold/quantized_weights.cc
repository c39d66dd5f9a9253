#include "core/fold/quantized_weights.h"

#include <algorithm>

#include "core/ops/op_def.h"
#include "core/ops/work.h"

namespace whittle {
namespace {

bool IsScaleOfBlocks(const Use& use) {
  const Op op = use.user().op();
  return op == Op::kDequantizeLinear ||
         (use.slot() == 2 && (op == Op::kMsMatMulNBits || op == Op::kMsGatherBlockQuantized));
}

// With its optimizations off, ONNX Runtime gives zeros for a MatMulNBits whose codes are stored and whose scales are
// not.
bool AreCodesOfCastScales(const Use& use) {
  return use.slot() == 1 && use.user().op() == Op::kMsMatMulNBits && use.user().input(2)->contents() == nullptr;
}

}  // namespace

bool KeepsWeightQuantized(const Node& node, const Graph& main_graph) {
  if (node.op() == Op::kCast || node.op() == Op::kCastLike) {
    const DType stored = node.input(0)->dtype();
    if (stored == DType::kFloat16 && ops::KnownCount(node.input(0)) > kSmallElements)
      return std::ranges::any_of(node.output(0)->uses(), IsScaleOfBlocks);
    return BitWidth(stored) > 0 && BitWidth(stored) <= 8 && stored != DType::kBool &&
           BitWidth(node.output(0)->dtype()) > 8 && ops::KnownCount(node.input(0)) > kSmallElements;
  }
  if (node.op() == Op::kReshape) return std::ranges::any_of(node.output(0)->uses(), AreCodesOfCastScales);
  const auto is_returned = [&](const Use& use) { return &use.user() == &main_graph.return_node(); };
  return ops::HasTrait(node.op(), ops::Trait::kQuantizes) && !std::ranges::all_of(node.output(0)->uses(), is_returned);
}

}  // namespace whittle
