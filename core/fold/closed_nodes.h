#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/ir/model.h"
#include "core/ops/schemas.h"

namespace whittle {

// A node that depends on constants alone. Sequences and optionals cannot be stored, so the nodes that make those which
// it reads come with it.
struct ClosedNodes {
  // Nothing if the node, or one of its bodies, reads anything else.
  static std::optional<ClosedNodes> EndingIn(const Node& last);

  // With those of their bodies.
  std::vector<const Node*> AllNodes() const;
  // A model with no inputs, whose outputs are those of the last node. The constants must have their contents.
  std::unique_ptr<Model> AsModel(const ops::Schemas& schemas) const;

  std::vector<const Node*> nodes;  // In topological order.
  std::vector<const Value*> constants;
};

}  // namespace whittle
