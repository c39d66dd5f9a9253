// Rotary position embeddings that were spelt out.

#include "core/ops/op_def.h"
#include "core/ops/slicing.h"
#include "core/rewrite/builders.h"
#include "core/rules/fusion.h"
#include "core/rules/matching.h"
#include "core/rules/ranges.h"
#include "core/rules/reals.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

bool IsOnLastAxis(const Node& node) {
  const auto axis = AxisOf(node);
  return axis && *axis + 1 == node.input(0)->shape()->size();
}

// The x of Concat(-x2, x1), where x1 and x2 are the halves of its last axis.
const Value* RotatedIn(const Value* value) {
  const Node* concat = SoleProducerIf(value, Op::kConcat);
  if (concat == nullptr || concat->input_count() != 2 || !IsOnLastAxis(*concat)) return nullptr;
  const Node* negation = SoleProducerIf(concat->input(0), Op::kNeg);
  const Node* split = SoleProducerIf(concat->input(1), Op::kSplit);
  const bool rotates = negation != nullptr && split != nullptr && split->outputs().size() == 2 &&
                       IsOnLastAxis(*split) && concat->input(1) == split->output(0) &&
                       negation->input(0) == split->output(1) && HaveSameShape(*split->output(0), *split->output(1));
  return rotates ? split->input(0) : nullptr;
}

// x * cos + Concat(-x2, x1) * sin
struct Rotation {
  const Value* x;
  const Value* cos;
  const Value* sin;
};

std::optional<Rotation> RotationAt(const Node& root) {
  for (const size_t slot : {0, 1}) {
    const Node* straight = SoleProducerIf(root.input(slot), Op::kMul);
    const Node* crossed = SoleProducerIf(root.input(1 - slot), Op::kMul);
    if (straight == nullptr || crossed == nullptr) break;
    for (const Value* factor : crossed->inputs()) {
      const Value* x = RotatedIn(factor);
      const Value* cos = x == nullptr ? nullptr : OtherOperand(*straight, x);
      if (cos != nullptr) return Rotation{.x = x, .cos = cos, .sin = OtherOperand(*crossed, factor)};
    }
  }
  return std::nullopt;
}

// Whether a node makes each place on its last axis from the same place of its first input, in one way for all.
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
  constexpr int kDeepest = 8;
  if (table.is_constant()) {
    const Node& halves = EmitSplit(patch, table, std::ssize(*table.shape()) - 1, {half, half});
    const bool are_equal = MagnitudeOf(patch, patch.Emit(Op::kSub, {halves.output(0), halves.output(1)})) == 0;
    return are_equal ? halves.output(0) : nullptr;
  }
  const Node* node = table.producer();
  if (node == nullptr || node->outputs().size() != 1 || depth == kDeepest) return nullptr;
  if (node->op() == Op::kConcat) {
    return node->input_count() == 2 && node->input(0) == node->input(1) && IsOnLastAxis(*node) ? node->input(0)
                                                                                               : nullptr;
  }
  const Value* inner = KeepsLastAxis(*node) ? HalfOf(patch, *node->input(0), half, depth + 1) : nullptr;
  return inner == nullptr ? nullptr : &Draft(patch, *node).SetInput(0, inner).Emit();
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

// x * cos + Concat(-x2, x1) * sin => RotaryEmbedding(x, cos, sin)
Outcome FuseRotaryEmbedding(const Node& root, Patch& patch) {
  const auto rotation = root.output(0)->is_constant() ? std::nullopt : RotationAt(root);
  if (!rotation || !HasRank(rotation->x, 4)) return NoMatch();
  const auto& [x, cos, sin] = *rotation;
  const int64_t half = x->shape()->back().number().value_or(0) / 2;
  if (half == 0 || !IsSharedByHeads(*cos, *x->shape()) || !IsSharedByHeads(*sin, *x->shape()))
    return Decline("the tables are not known to be [batch, 1, length, size]");
  if (const auto reason = WhyNotFused(patch, Op::kRotaryEmbedding, x->dtype()); !reason.empty()) return Decline(reason);
  const Value* half_cos = HalfOf(patch, *cos, half);
  const Value* half_sin = HalfOf(patch, *sin, half);
  if (half_cos == nullptr || half_sin == nullptr) return Decline("the two halves may turn by different angles");
  return patch.Replace(
      patch.Emit(Op::kRotaryEmbedding, {x, &AsCache(patch, *half_cos, *x), &AsCache(patch, *half_sin, *x)}));
}

}  // namespace

std::vector<Rule> Rotary() {
  return {
      {.name = "fuse-rotary-embedding",
       .description = "A rotation of the two halves of each head becomes RotaryEmbedding",
       .roots = {Op::kAdd},
       .numerics = Numerics::kRounding,
       .apply = FuseRotaryEmbedding},
  };
}

}  // namespace whittle::rules
