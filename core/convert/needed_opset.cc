#include "core/convert/needed_opset.h"

#include <algorithm>

#include "core/convert/type_groups.h"
#include "core/convert/value_ranges.h"

namespace whittle::convert {
namespace {

const Node* DequantizerOf(const Value* value) {
  const Node* producer = value == nullptr ? nullptr : value->producer();
  return producer != nullptr && producer->op() == Op::kDequantizeLinear ? producer : nullptr;
}

bool HasQuantizedActivations(const Node& product) {
  return std::ranges::any_of(product.inputs(), [](const Value* input) {
    return DequantizerOf(input) != nullptr && StoredTensor(*DequantizerOf(input)->input(0)) == nullptr;
  });
}

}  // namespace

int64_t NeededOpset(const Model& model, const ops::Schemas& schemas, DType dtype) {
  // Later opsets add the type to no product, and bring rewrites that nobody has asked for.
  constexpr int64_t kLastTried = 22;
  const int64_t own = model.header().OpsetOf("");
  int64_t needed = own == 0 ? 0 : std::max(own, OldestOpset(dtype));
  const auto raise_for = [&](const Node* node) {
    for (int64_t opset = needed; node != nullptr && node->operation().is_standard() && opset <= kLastTried; ++opset) {
      if (!schemas.AllowsAt(*node, opset, ops::Schemas::Side::kResult, 0, dtype)) continue;
      needed = opset;
      return;
    }
  };
  std::vector<const Node*> nodes = NodesUnder(model.graph(), Sealed::kSkip);
  for (const Function& function : model.functions()) nodes.append_range(NodesUnder(*function.body, Sealed::kInclude));
  for (const Node* node : nodes) {
    if (!ops::IsProduct(*node) || HasQuantizedActivations(*node)) continue;
    raise_for(node);
    for (const Value* input : node->inputs()) raise_for(DequantizerOf(input));
  }
  return needed;
}

}  // namespace whittle::convert
