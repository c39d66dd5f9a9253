// Expand, where broadcasting does its work anyway.

#include "core/ops/op_def.h"
#include "core/ops/shapes.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Expand(x, the shape of x) => x
Outcome RemoveNoOpExpand(const Node& root, Patch& patch) {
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

// ONNX Runtime refuses an integer divisor of 0 even if there is nothing to divide, and an empty one holds none.
bool MayBeEmptyDivisor(const Node& node, size_t slot) {
  const Value& operand = *node.input(slot);
  if ((node.op() != Op::kDiv && node.op() != Op::kMod) || slot != 1 || IsFloatingPoint(operand.dtype())) return false;
  return ops::MayBeEmpty(operand);
}

// Add(Expand(x), y) => Add(x, y), and Expand(Expand(x)) => Expand(x), if the result keeps its shape
Outcome DropExpandBeforeBroadcast(const Node& root, Patch& patch) {
  constexpr size_t kMaxOperands = 8;
  static const m::Var x, filled;
  static const m::Pattern broadcast = m::AnyOf({m::Expand(x), m::Bind(filled, m::ConstantOfShape())});
  const bool broadcasts =
      ops::DefOf(root.op()).axes == ops::Axes::kBroadcast || root.op() == Op::kMatMul || root.op() == Op::kExpand;
  if (!broadcasts || root.input_count() > kMaxOperands) return NoMatch();
  for (size_t slot = 0; slot < (root.op() == Op::kExpand ? 1 : root.input_count()); ++slot) {
    if (MayBeEmptyDivisor(root, slot)) continue;
    const m::Match at = m::Find(broadcast, root.input(slot));
    if (!at) continue;
    const Tensor* fill = at.has(filled) ? at.node(filled).attribute<Tensor>("value") : nullptr;
    if (fill != nullptr && fill->count() == 1 && BitWidth(fill->dtype()) >= 8 && !root.output(0)->is_constant() &&
        GivesSameShape(root, slot, {})) {
      const Value& scalar = patch.Constant(Tensor(fill->dtype(), {}, fill->bytes()));
      return patch.Replace(NodeBuilder(patch, root).SetInput(slot, &scalar).Emit());
    }
    if (at.has(x) && at[x].shape() != nullptr && GivesSameShape(root, slot, *at[x].shape()))
      return patch.Replace(NodeBuilder(patch, root).SetInput(slot, &at[x]).Emit());
  }
  return NoMatch();
}

// The one operand of an elementwise node that is not a constant scalar, if a node of this operator makes just that.
const Node* BroadcasterOf(const Node& root, Op op) {
  constexpr size_t kMaxOperands = 3;
  const ops::Axes kind = ops::DefOf(root.op()).axes;
  if ((kind != ops::Axes::kBroadcast && kind != ops::Axes::kPointwise) || root.input_count() > kMaxOperands)
    return nullptr;
  std::vector<const Value*> operands = root.inputs();
  std::erase_if(operands,
                [](const Value* value) { return value == nullptr || (value->is_constant() && HasRank(value, 0)); });
  const bool is_data = operands.size() == 1 && (kind == ops::Axes::kBroadcast || operands.front() == root.input(0));
  return is_data && !operands.front()->is_constant() ? SoleProducerIf(operands.front(), op) : nullptr;
}

const Value& ApplyTo(Patch& patch, const Node& root, const Node& broadcaster, const Value& narrow) {
  std::vector<const Value*> inputs = root.inputs();
  std::ranges::replace(inputs, broadcaster.output(0), &narrow);
  return NodeBuilder(patch, root).SetInputs(inputs).Emit();
}

// Op(ConstantOfShape(value)) => ConstantOfShape(Op(value))
Outcome FoldIntoFill(const Node& root, Patch& patch) {
  const Node* filler = BroadcasterOf(root, Op::kConstantOfShape);
  const Tensor* fill = filler == nullptr ? nullptr : filler->attribute<Tensor>("value");
  // With an empty shape the node succeeds, whatever it would make of the value.
  const bool may_fail = root.op() == Op::kDiv || root.op() == Op::kMod || root.op() == Op::kPow;
  if (fill == nullptr || fill->shape() != Ints{1} || may_fail) return NoMatch();
  const Tensor* result = ApplyTo(patch, root, *filler, patch.Constant(*fill)).contents();
  if (result == nullptr || (!result->AsDoubles() && !result->AsInts())) return NoMatch();
  return patch.Replace(NodeBuilder(patch, *filler).Set("value", *result).Emit());
}

// Op(Expand(x)) => Expand(Op(x)), which is less work, and may bring the Expand to a consumer that broadcasts
Outcome ExpandAfterElementwise(const Node& root, Patch& patch) {
  const Node* expand = BroadcasterOf(root, Op::kExpand);
  if (expand == nullptr) return NoMatch();
  // Integers may fail where an empty result would not, and attention fusers know a padding mask by this order.
  if (!IsFloatingPoint(expand->input(0)->dtype()) || !IsFloatingPoint(root.output(0)->dtype()) ||
      root.op() == Op::kCast)
    return NoMatch();
  return patch.Replace(
      NodeBuilder(patch, *expand).SetInput(0, &ApplyTo(patch, root, *expand, *expand->input(0))).Emit());
}

}  // namespace

std::vector<Rule> Broadcasts() {
  using enum Exactness;
  using enum Op;
  return {
      {"remove-still-expand",
       "A no-op Expand, which changes no dimension, goes",
       {kExpand},
       kBitExact,
       RemoveNoOpExpand},
      // A runtime may take another path through a product, or a division, whose operand is shared.
      {"drop-expand-before-broadcast",
       "An Expand or ConstantOfShape goes if its consumer broadcasts to that shape anyway",
       {},
       kSameArithmetic,
       DropExpandBeforeBroadcast},
      {"fold-into-fill", "Arithmetic on a ConstantOfShape is done on its one value", {}, kBitExact, FoldIntoFill},
      {"expand-after-elementwise",
       "Arithmetic on an Expand of floating-point numbers is done before it",
       {},
       kSameArithmetic,
       ExpandAfterElementwise},
  };
}

}  // namespace whittle::rules
