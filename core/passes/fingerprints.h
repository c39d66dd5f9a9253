// Keys that are equal for constants, or nodes, that give the same value.
#pragma once

#include <optional>
#include <string>

#include "core/base/error.h"
#include "core/ir/graph.h"

namespace whittle {

// A small tensor's key holds all of it. A large one's holds a few samples, so that weights are not read:
// equal keys must be confirmed with HaveSameBytes.
Result<std::optional<std::string>> FingerprintOf(const Tensor& tensor);

// Nothing for a node that must stay apart from an equal one.
std::optional<std::string> FingerprintOf(const Node& node);

}  // namespace whittle
