// From ONNX's layout operators to chains of changes, and back.
#pragma once

#include <optional>
#include <vector>

#include "core/axes/steps.h"
#include "core/rewrite/patch.h"

namespace whittle::axes {

// Nothing unless the node only changes layout, and the ranks on both sides are known.
std::optional<Chain> ChainOf(const Node& node);

// The nodes that carry out steps. It is worked out before anything is emitted, so that its cost can be weighed.
class NodeSequence {
 public:
  // `originals` are the layout nodes that the steps replace. Their Reshapes prove some sizes positive, and
  // lend their computed shape operands. Nothing if a reshape needs one that we do not have.
  static std::optional<NodeSequence> Find(const std::vector<Step>& steps, std::span<const Node* const> originals,
                                          int64_t opset);

  int64_t nodes() const { return std::ssize(nodes_); }
  int64_t transposes() const;
  const Value& Emit(Patch& patch, const Value& input) const;

 private:
  struct Planned {
    Op op = Op::kReshape;
    Ints numbers;  // A perm, axes, a constant shape, or Flatten's axis.
    const Value* target = nullptr;
    bool allows_zero = false;
  };

  static std::optional<Planned> PlanReshape(const Step& step, std::span<const Node* const> originals, int64_t opset);

  std::vector<Planned> nodes_;
};

}  // namespace whittle::axes
