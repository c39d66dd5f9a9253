#pragma once

#include <unordered_map>
#include <vector>

#include "core/eval/folder.h"
#include "core/ops/op_def.h"
#include "core/ops/schemas.h"

namespace whittle {

// Keeps each value's facts up to date. It trusts the declared inputs of the main graph and derives the
// rest, since value_info is often stale.
class Analyzer {
 public:
  Analyzer(Model& model, const ops::Schemas& schemas, Folder& folder);

  // Derives the facts of a stale node's outputs. Returns the nodes that this made stale in turn.
  Result<std::vector<const Node*>> Refresh(const Node& node);
  // Leaves no node stale.
  Result<> RefreshAll();

  // True if the node may go when nothing reads it. An unknown operator may do anything, and stays.
  bool IsRemovable(const Node& node) { return IsRemovable(node, 0); }

 private:
  bool IsRemovable(const Node& node, int depth);
  bool IsRemovable(const Graph& graph, int depth);
  ops::Inferred Infer(const Node& node) const;
  bool Learn(const Value& value, Type type);
  Shape Sharpen(const Shape& inferred, const Shape* known);

  Model& model_;
  const ops::Schemas& schemas_;
  Folder& folder_;
  std::unordered_map<const Function*, bool> removable_functions_;
};

}  // namespace whittle
