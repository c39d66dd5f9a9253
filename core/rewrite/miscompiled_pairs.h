// Neighbours that OpenVINO 2026.4 rewrites wrongly, so that a model gives another shape with no error. A rule must not
// bring them together.
#pragma once

#include "core/ir/graph.h"

namespace whittle {

// `operand` is, or would be, the first of `consumer`.
bool OpenVinoMiscompiles(const Value& operand, const Node& consumer);

// ONNX Runtime merges a DequantizeLinear with its product, and then fails to load the model if one of its constants
// belongs to an outer graph. True if the replacement would bring that about.
bool OrtLosesWeight(const Value& old_value, const Value& replacement);

// With its optimizations off, ONNX Runtime 1.32 gives zeros for a MatMulNBits whose codes are a constant and whose
// scales come from a Cast. True for a Reshape of the codes that prevents that.
bool GuardsCodes(const Node& node);

}  // namespace whittle
