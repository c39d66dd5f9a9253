// What callers of a model see of it, and how that changes.
#pragma once

#include <string>
#include <vector>

#include "core/api/findings.h"
#include "core/ir/model.h"

namespace whittle {

// An input or an output.
struct InterfaceEntry {
  std::string name;
  bool is_input = false;
  std::string declared;
  // For an output: its shape depends on a computed operand, which a runtime's shape inference does not see through.
  bool is_behind_shape_subgraph = false;
};

std::vector<InterfaceEntry> InterfaceOf(const Model& model);

// The result's facts must be fresh.
std::vector<InterfaceChange> FindInterfaceChanges(const std::vector<InterfaceEntry>& before, const Model& result);

}  // namespace whittle
