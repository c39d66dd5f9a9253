// PyTorch scales the queries and the keys by the Sqrt of the attention's scale. ONNX Runtime's transformer optimizer
// knows that form only by its Sqrt, so the node stays although it is constant.
#pragma once

#include <string_view>

#include "core/api/refusal.h"
#include "core/ir/graph.h"

namespace whittle {

inline constexpr Refusal kFusersLookForScale = "attention fusers look for this scale";

// For the MatMul of Softmax(MatMul(q * Sqrt(a), k * Sqrt(b)) + mask). It asks nothing of sizes, which are still unknown
// when the Sqrt comes up for folding.
bool HasScalesFromRoots(const Node& product);

// Whether the node is one of those two Sqrt nodes.
bool IsRootOfAttentionScale(const Node& node);

}  // namespace whittle
