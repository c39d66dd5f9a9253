#include "core/fold/float16_rounding.h"

#include <algorithm>

namespace whittle {
namespace {

// An input or a stored constant is rounded already.
bool IsComputedFloat16(const Value* value) {
  return value != nullptr && value->producer() != nullptr && value->dtype() == DType::kFloat16;
}

bool TouchesComputedFloat16(const Node* node) {
  return std::ranges::any_of(node->outputs(), IsComputedFloat16) ||
         std::ranges::any_of(node->inputs(), IsComputedFloat16);
}

}  // namespace

bool GuardsRounding(const Node& node, Numerics numerics) {
  if (numerics != Numerics::kExact) return false;
  return TouchesComputedFloat16(&node) || std::ranges::any_of(node.bodies(), [](const Graph* body) {
           return std::ranges::any_of(NodesUnder(*body, Sealed::kSkip), TouchesComputedFloat16);
         });
}

}  // namespace whittle
