// Neighbours that OpenVINO 2026.4 rewrites wrongly, so that a model gives another shape with no error. A rule must not
// bring them together.
#pragma once

#include "core/ir/graph.h"

namespace whittle {

// `operand` is, or would be, the first of `consumer`.
bool OpenVinoMiscompiles(const Value& operand, const Node& consumer);

}  // namespace whittle
