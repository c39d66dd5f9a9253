// How a change of layout passes through one operator.
#pragma once

#include <optional>
#include <vector>

#include "core/axes/change.h"
#include "core/rewrite/builders.h"

namespace whittle::axes {

// The axes that the data operands and results of a node have in common, with those that it works along.
class Frame {
 public:
  // An operand or result whose layout follows the frame's.
  struct Port {
    bool is_whole() const { return missing.empty(); }

    const Value* value = nullptr;
    bool is_output = false;
    size_t slot = 0;
    // The frame's axes that it lacks, in rising order: in front for a broadcast operand, or those that a node drops.
    std::vector<size_t> missing;
  };

  // Nothing if no change can pass through the node.
  static std::optional<Frame> Of(const Node& node);

  const std::vector<Port>& ports() const { return ports_; }

  // Given what happens to a whole port, what happens to each port. Nothing if the node cannot follow.
  std::optional<std::vector<Chain>> Follow(const Chain& chain, const Value& entry) const;

  // Gives a copy of the node the axis numbers that it needs after a chain that it can follow.
  void Renumber(const Chain& chain, const Value& entry, NodeBuilder& builder) const;

 private:
  explicit Frame(const Node& node) : node_(&node) {}

  bool FindAxes();
  bool AddPorts();
  bool KeepsPositions(const Chain& chain, size_t new_rank) const;
  std::optional<Chain> ChainFor(const Port& port, const Chain& chain, size_t new_rank) const;

  const Node* node_;
  size_t rank_ = 0;
  std::vector<Port> ports_;
  std::vector<size_t> worked_;  // The axes that the node works along, which a change must leave whole.
};

// About what a node costs, in passes over its data, beyond what it would in the best layout.
double LayoutCost(const Node& node);

}  // namespace whittle::axes
