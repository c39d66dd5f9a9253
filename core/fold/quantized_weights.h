// A weight that is stored in few bits would grow if it were folded, and runtimes fuse its QDQ pair with its consumer.
#pragma once

#include "core/api/refusal.h"
#include "core/ir/graph.h"

namespace whittle {

inline constexpr Refusal kStaysQuantized = "quantized weights stay quantized";

// Whether a node on constants must stay for that reason: a QuantizeLinear or DequantizeLinear that feeds another node,
// or a Cast that widens a large tensor of 8 bits or fewer.
bool KeepsWeightQuantized(const Node& node, const Graph& main_graph);

}  // namespace whittle
