#include "core/ops/reshape_shapes.h"

#include "core/axes/nodes.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Reshape(x, computed) => Reshape(x, constant with 0 and -1)
Outcome MakeReshapeShapeConstant(const Node& root, Patch& patch) {
  const Shape* output = root.output(0)->shape();
  if (root.input(1)->is_constant() || output == nullptr) return NoMatch();
  const Shape* input = root.input(0)->shape();
  const auto target =
      ops::ConstantShapeOperand(input == nullptr ? Shape() : *input, *output, ops::SizesKnownPositive(root));
  if (!target) return Decline("no constant shape operand is right at every size", Remedy::kDim);
  return patch.Replace(NodeBuilder(patch, root).SetInts(1, *target).Unset("allowzero").Emit());
}

// Reshape(x, computed) => Squeeze, Unsqueeze or Flatten, which need no sizes
Outcome ReshapeByAxes(const Node& root, Patch& patch) {
  const Value& x = *root.input(0);
  if (root.input(1)->is_constant() || x.shape() == nullptr || root.output(0)->shape() == nullptr) return NoMatch();
  const auto sequence =
      axes::NodeSequence::Find({{.input = *x.shape(), .output = *root.output(0)->shape()}}, {}, patch.opset());
  return sequence && !HaveSameShape(x, *root.output(0)) ? patch.Replace(sequence->Emit(patch, x)) : NoMatch();
}

// Expand(x, computed) => Expand(x, constant with 1 where a size stays)
Outcome MakeExpandShapeConstant(const Node& root, Patch& patch) {
  const Shape* input = root.input(0)->shape();
  const Shape* output = root.output(0)->shape();
  if (root.input(1)->is_constant() || input == nullptr || output == nullptr || input->size() > output->size())
    return NoMatch();
  Ints target;
  for (size_t back = output->size(); back > 0; --back) {
    const Dim& size = (*output)[output->size() - back];
    const bool stays = back <= input->size() && ProvablyEqual(size, (*input)[input->size() - back]);
    if (!stays && !size.number()) return Decline("it expands to a dynamic size", Remedy::kDim);
    target.push_back(stays ? 1 : size.constant());
  }
  return patch.Replace(NodeBuilder(patch, root).SetInts(1, target).Emit());
}

}  // namespace

std::vector<Rule> ReshapeShapes() {
  using enum Exactness;
  using enum Op;
  return {
      {"fix-reshape-target",
       "A Reshape's computed shape operand becomes a constant, with 0 and -1 entries",
       {kReshape},
       kBitExact,
       MakeReshapeShapeConstant},
      {"reshape-by-axes",
       "A Reshape that still has a computed shape operand becomes a Squeeze, Unsqueeze or Flatten",
       {kReshape},
       kBitExact,
       ReshapeByAxes},
      {"fix-expand-target",
       "An Expand's computed shape operand becomes a constant, with 1 where a size stays",
       {kExpand},
       kBitExact,
       MakeExpandShapeConstant},
  };
}

}  // namespace whittle::rules
