// BERT takes its positions as Slice(positions, 0, Unsqueeze(Gather(Shape(ids), 1))). ONNX Runtime's transformer
// optimizer makes an EmbedLayerNormalization of that form alone, so its three nodes stay while the length is dynamic.
#pragma once

#include "core/api/refusal.h"
#include "core/ir/graph.h"

namespace whittle {

inline constexpr Refusal kFusersLookForLength = "embedding fusers look for this length";

// Whether the value is the result of one of those three nodes.
bool IsLengthOfPositions(const Value& value);

}  // namespace whittle
