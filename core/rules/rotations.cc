#include "core/rules/rotations.h"

#include "core/ops/op_def.h"
#include "core/ops/slicing.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rewrite/ranges.h"

namespace whittle::rules {
namespace {

bool IsOnLastAxis(const Node& node) {
  const auto axis = AxisOf(node);
  return axis && *axis + 1 == node.input(0)->shape()->size();
}

// Whether Concat(-x2, x1) turns the two halves of a last axis.
bool RotatesHalves(const Node& concat, const Value& x1, const Value& x2) {
  const Node& split = *x1.producer();
  return concat.input_count() == 2 && IsOnLastAxis(concat) && IsOnLastAxis(split) &&
         std::ranges::equal(split.outputs(), std::array{&x1, &x2}) && HaveSameShape(x1, x2);
}

// Whether a node makes each index of its last axis from the same index of its first input, in one way for all.
bool KeepsLastAxis(const Node& node) {
  const Shape* input = node.input(0) == nullptr ? nullptr : node.input(0)->shape();
  if (input == nullptr || input->empty() || !ProvablyEqual(input->back(), node.output(0)->shape()->back()))
    return false;
  switch (node.op()) {
    case Op::kCos:
    case Op::kSin:
    case Op::kCast:
    case Op::kUnsqueeze:
      return true;
    case Op::kSqueeze:
      return ops::ListOf(node, "axes", 1).is_given;
    case Op::kMul:
      return ScalarOperand(node, 1).has_value();
    case Op::kGather:
      return AxisOf(node) && !IsOnLastAxis(node);
    case Op::kSlice: {
      const auto cuts = ops::CutsOf(node, input->size()).value_or(std::nullopt);
      return cuts && !std::ranges::contains(*cuts, input->size() - 1, &ops::Cut::axis);
    }
    default:
      return false;
  }
}

// For a table whose last axis is one half twice, a table of that half. Null for any other.
const Value* HalfOf(Patch& patch, const Value& table, int64_t half, int depth = 0) {
  constexpr int kMaxDepth = 8;
  if (table.is_constant()) {
    const Node& halves = EmitSplit(patch, table, std::ssize(*table.shape()) - 1, {half, half});
    const bool are_equal = MagnitudeOf(patch, Emit(patch, Expr(*halves.output(0)) - *halves.output(1))) == 0;
    return are_equal ? halves.output(0) : nullptr;
  }
  const Node* node = table.producer();
  if (node == nullptr || node->outputs().size() != 1 || depth == kMaxDepth) return nullptr;
  if (node->op() == Op::kConcat) {
    return node->input_count() == 2 && node->input(0) == node->input(1) && IsOnLastAxis(*node) ? node->input(0)
                                                                                               : nullptr;
  }
  const Value* inner = KeepsLastAxis(*node) ? HalfOf(patch, *node->input(0), half, depth + 1) : nullptr;
  return inner == nullptr ? nullptr : &NodeBuilder(patch, *node).SetInput(0, inner).Emit();
}

// Whether a table broadcasts as [batch or 1, 1, length, size].
bool IsSharedByHeads(const Value& table, const Shape& x) {
  if (table.shape() == nullptr || table.shape()->size() > x.size()) return false;
  Shape shape = *table.shape();
  shape.insert(shape.begin(), x.size() - shape.size(), 1);
  return (shape[0].Is(1) || ProvablyEqual(shape[0], x[0])) && shape[1].Is(1) &&
         ProvablyEqual(std::span(shape).last(2), std::span(x).last(2));
}

// The operator takes [batch, length, half], and does not broadcast it.
const Value& AsCache(Patch& patch, const Value& half, const Value& x) {
  const Value* cache = &half;
  if (HasRank(cache, 4)) cache = &EmitWithAxes(patch, Op::kSqueeze, half, {1});
  if (HasRank(cache, 2)) cache = &EmitWithAxes(patch, Op::kUnsqueeze, half, {0});
  if (HasRank(cache, 3) && ProvablyEqual(cache->shape()->front(), x.shape()->front())) return *cache;
  const Value& target = EmitConcat(patch, {&EmitSize(patch, x, 0), &IntsConstant(patch, {1, 1})}, 0);
  return patch.Emit(Op::kExpand, {cache, &target});
}

int64_t HalfSizeOf(const Rotation& rotation) { return rotation.x->shape()->back().number().value_or(0) / 2; }

}  // namespace

std::optional<Rotation> RotationAt(const Node& root) {
  static const m::Var x, x1, x2, rotated, cos, sin;
  static const m::Pattern rotate_half =
      m::OneUse(m::Bind(rotated, m::Concat(m::OneUse(-x2), m::OneUse(m::Bind(x1, m::Split(x))))));
  static const m::Pattern rope = m::Dynamic(m::OneUse(x * cos) + m::OneUse(rotate_half * sin));
  for (const m::Match& at : m::Matches(rope, root)) {
    if (HasRank(&at[x], 4) && RotatesHalves(at.node(rotated), at[x1], at[x2]))
      return Rotation{.x = &at[x], .cos = &at[cos], .sin = &at[sin]};
  }
  return std::nullopt;
}

MaybeRefusal WhyNotOneOperator(const Rotation& rotation) {
  const Shape& shape = *rotation.x->shape();
  if (HalfSizeOf(rotation) > 0 && IsSharedByHeads(*rotation.cos, shape) && IsSharedByHeads(*rotation.sin, shape))
    return {};
  return "the tables are not known to be [batch, 1, length, size]";
}

std::expected<Rotation, Refusal> WithHalfTables(Patch& patch, const Rotation& rotation) {
  const Value* cos = HalfOf(patch, *rotation.cos, HalfSizeOf(rotation));
  const Value* sin = HalfOf(patch, *rotation.sin, HalfSizeOf(rotation));
  if (cos == nullptr || sin == nullptr) return std::unexpected("the two halves may turn by different angles");
  return Rotation{
      .x = rotation.x, .cos = &AsCache(patch, *cos, *rotation.x), .sin = &AsCache(patch, *sin, *rotation.x)};
}

}  // namespace whittle::rules
