// Expand, where broadcasting does its work anyway.

#include "core/ops/op_def.h"
#include "core/ops/shapes.h"
#include "core/rewrite/builders.h"
#include "core/rules/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Expand(x, the shape of x) => x
Outcome RemoveStillExpand(const Node& root, Patch& patch) {
  return HaveSameShape(*root.input(0), *root.output(0)) ? patch.Replace(*root.input(0)) : NoMatch();
}

// Whether a node would give the same shape with `narrow` in one of its slots.
bool GivesSameShape(const Node& node, size_t slot, const Shape& narrow) {
  // The last two axes of a MatMul do not broadcast.
  const size_t fixed = node.op() == Op::kMatMul ? 2 : 0;
  const Shape* wide = node.input(slot)->shape();
  const Shape* result = node.output(0)->shape();
  if (wide == nullptr || result == nullptr || std::min({narrow.size(), wide->size(), result->size()}) < fixed)
    return false;
  if (!ProvablyEqual(std::span(narrow).last(fixed), std::span(*wide).last(fixed))) return false;
  Shape shape;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const bool is_target = node.op() == Op::kExpand && i == 1;
    const std::optional<Shape> own = is_target   ? ops::ShapeFrom(node.input(i)).value_or(std::nullopt)
                                     : i == slot ? narrow
                                     : node.input(i)->shape() != nullptr ? std::optional(*node.input(i)->shape())
                                                                         : std::nullopt;
    if (!own || own->size() < fixed) return false;
    const auto joined = ops::BroadcastShapes(shape, {own->begin(), own->end() - static_cast<ptrdiff_t>(fixed)});
    if (!joined) return false;
    shape = *joined;
  }
  return ProvablyEqual(shape, std::span(*result).first(result->size() - fixed));
}

// Add(Expand(x), y) => Add(x, y), and Expand(Expand(x)) => Expand(x), if the result keeps its shape
Outcome DropExpandBeforeBroadcast(const Node& root, Patch& patch) {
  constexpr size_t kMostOperands = 8;
  const bool broadcasts =
      ops::DefOf(root.op()).axes == ops::Axes::kBroadcast || root.op() == Op::kMatMul || root.op() == Op::kExpand;
  if (!broadcasts || root.input_count() > kMostOperands) return NoMatch();
  for (size_t slot = 0; slot < (root.op() == Op::kExpand ? 1 : root.input_count()); ++slot) {
    const Node* expand = ops::ProducerIf(root.input(slot), Op::kExpand);
    if (expand == nullptr || expand->input(0)->shape() == nullptr ||
        !GivesSameShape(root, slot, *expand->input(0)->shape()))
      continue;
    return patch.Replace(Draft(patch, root).SetInput(slot, expand->input(0)).Emit());
  }
  return NoMatch();
}

}  // namespace

std::vector<Rule> Broadcasts() {
  return {
      {.name = "remove-still-expand",
       .description = "An Expand that changes no size goes",
       .roots = {Op::kExpand},
       .apply = RemoveStillExpand},
      // A runtime may take another path through a product, or a division, whose operand is shared.
      {.name = "drop-expand-before-broadcast",
       .description = "An Expand goes if its reader broadcasts to that shape anyway",
       .numerics = Numerics::kRounding,
       .apply = DropExpandBeforeBroadcast},
  };
}

}  // namespace whittle::rules
