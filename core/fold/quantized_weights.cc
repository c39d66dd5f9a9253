#include "core/fold/quantized_weights.h"

#include <algorithm>

#include "core/ops/op_def.h"
#include "core/ops/work.h"

namespace whittle {

bool KeepsWeightQuantized(const Node& node, const Graph& main_graph) {
  if (node.op() == Op::kCast || node.op() == Op::kCastLike) {
    const DType stored = node.input(0)->dtype();
    return BitWidth(stored) > 0 && BitWidth(stored) <= 8 && stored != DType::kBool &&
           BitWidth(node.output(0)->dtype()) > 8 && ops::KnownCount(node.input(0)) > kSmallElements;
  }
  const auto is_returned = [&](const Use& use) { return &use.user() == &main_graph.return_node(); };
  return ops::HasTrait(node.op(), ops::Trait::kQuantizes) && !std::ranges::all_of(node.output(0)->uses(), is_returned);
}

}  // namespace whittle
