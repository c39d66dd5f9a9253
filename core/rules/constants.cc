// Replaces small values that are known before the model runs. Large ones wait for the materialize pass.

#include "core/eval/folder.h"
#include "core/ops/operands.h"
#include "core/ops/shapes.h"
#include "core/rewrite/patch.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Shape(x) => constant, and Size(x) => constant
Outcome FoldShape(const Node& root, Patch& patch) {
  const Shape* shape = root.input(0)->shape();
  if (shape == nullptr) return Decline("the rank is not known");
  const ops::AxisRange axes = ops::ReportedAxes(root, shape->size());
  const bool is_size = root.op() == Op::kSize;
  const auto reported = std::span(*shape).subspan(axes.first, axes.last - axes.first);
  Ints numbers;
  for (const Dim& dim : is_size ? Shape{Product(*shape)} : Shape(std::from_range, reported)) {
    const auto number = dim.number();
    if (!number) return Decline("a dimension is dynamic");
    numbers.push_back(*number);
  }
  return patch.Replace(
      patch.Constant(Tensor::OfInts(DType::kInt64, is_size ? Ints() : Ints{std::ssize(numbers)}, numbers)));
}

// Op(constants) => constants
Outcome FoldConstants(const Node& root, Patch& patch) {
  // An operator with no inputs, or with a body, may hang on more than its inputs.
  const bool is_candidate = (root.input_count() > 0 || root.op() == Op::kConstant) && root.bodies().empty();
  if (!is_candidate || !HasConstantInputs(root)) return NoMatch();
  std::vector<const Value*> constants(root.outputs().size());
  for (size_t slot = 0; slot < constants.size(); ++slot) {
    const Value* output = root.output(slot);
    if (output == nullptr || !output->is_needed()) continue;
    if (!output->is_constant()) return Decline(patch.WhyNotFolded());
    if (output->contents() == nullptr || !output->contents()->is_small()) return NoMatch();
    constants[slot] = &patch.Constant(*output->contents());
  }
  return patch.Replace(std::move(constants));
}

}  // namespace

std::vector<Rule> Constants() {
  return {
      {.name = "fold-shapes",
       .description = "Shape and Size of known dimensions become constants",
       .roots = {Op::kShape, Op::kSize},
       .apply = FoldShape},
      // Under --numerics exact, the folder admits only what changes no bit.
      {.name = "fold-constants",
       .description = "A node with constant inputs and small outputs becomes constants",
       .apply = FoldConstants},
  };
}

}  // namespace whittle::rules
