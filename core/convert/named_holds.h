// Carries out --keep-precision.
#pragma once

#include <set>
#include <span>
#include <string>

#include "core/base/error.h"
#include "core/convert/holds.h"
#include "core/ir/model.h"

namespace whittle::convert {

// Adds the nodes, operators, values and weights that the patterns name. One that matches nothing is an error.
Result<> HoldNamed(const Model& model, std::span<const std::string> patterns, Holds& holds);

// The names of the graph's inputs and outputs that no pattern matches.
std::set<std::string> UnnamedInterface(const Graph& graph, std::span<const std::string> patterns);

}  // namespace whittle::convert
