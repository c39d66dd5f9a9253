// On a CPU, ONNX Runtime computes float16 in float, and rounds a value back only if the nodes that write and read it
// call for that. So even a Shape or an Identity beside a float16 value decides bits of the output.
#pragma once

#include <string_view>

#include "core/api/options.h"
#include "core/api/refusal.h"
#include "core/ir/graph.h"

namespace whittle {

inline constexpr Refusal kKeptForRounding("it could move a float16 rounding, which --numerics exact forbids",
                                          Remedy::kNumerics);

// Whether adding or removing the node, with its bodies, could move such a rounding against the caller's wish.
// The types of its values must have been inferred.
bool GuardsRounding(const Node& node, Numerics numerics);

}  // namespace whittle
