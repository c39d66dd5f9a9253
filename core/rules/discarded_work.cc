// A model that wants one position, such as a classifier's first token, often computes all of them and then picks it.

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>

#include "core/ops/op_def.h"
#include "core/ops/slicing.h"
#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Counted from the back, since that is how operands broadcast. The last is 1.
struct Axis {
  const Dim* In(const Value& value) const {
    return value.shape() != nullptr && value.shape()->size() >= from_back ? &*(value.shape()->end() - Signed())
                                                                          : nullptr;
  }
  ptrdiff_t Signed() const { return static_cast<ptrdiff_t>(from_back); }

  size_t from_back;
};

// The axis from which a Slice or a Gather takes a small part, by constants.
std::optional<size_t> PickedAxis(const Node& pick) {
  constexpr int64_t kFew = 8;
  const Shape* shape = pick.input(0)->shape();
  if (shape == nullptr || pick.output(0)->shape() == nullptr) return std::nullopt;
  for (const Value* parameter : std::views::drop(pick.inputs(), 1)) {
    if (parameter != nullptr && parameter->small_contents() == nullptr) return std::nullopt;
  }
  std::optional<size_t> axis;
  Dim count;
  if (pick.op() == Op::kGather && pick.input(1)->shape()->size() <= 1) {
    axis = AxisOf(pick);
    count = pick.input(1)->contents()->count();
  } else if (pick.op() == Op::kSlice) {
    const auto cuts = ops::CutsOf(pick, shape->size()).value_or(std::nullopt).value_or(std::vector<ops::Cut>());
    if (cuts.size() == 1) count = (*pick.output(0)->shape())[axis.emplace(cuts.front().axis)];
  }
  if (!axis) return std::nullopt;
  const Dim& size = (*shape)[*axis];
  const bool is_small = size.number() ? ProvablyAtLeast(size - count * 2, 0) : ProvablyAtLeast(Dim(kFew) - count, 0);
  return is_small ? axis : std::nullopt;
}

bool IsLayer(const Node& node) {
  return (node.op() == Op::kMatMul && HasRank(node.input(1), 2) && IsParameter(node.input(1))) ||
         node.op() == Op::kMsMatMulNBits;
}

// A layer's other operands are its weights.
ptrdiff_t CountDataOperands(const Node& node) { return IsLayer(node) ? 1 : std::ssize(node.inputs()); }

// Whether each position of its result on this axis hangs on that position of its operands alone.
bool KeepsPositionsApart(const Node& node, Axis axis) {
  const Shape* shape = node.outputs().size() == 1 ? node.output(0)->shape() : nullptr;
  if (shape == nullptr || shape->size() < axis.from_back ||
      ops::HasTrait(node.op(), ops::Trait::kRandom | ops::Trait::kQuantizes))
    return false;
  if (IsLayer(node)) return axis.from_back > 1;
  const auto place = static_cast<int64_t>(shape->size() - axis.from_back);
  const auto is_behind = [&](int64_t other) { return other > place; };
  switch (ops::DefOf(node.op()).axes) {
    case ops::Axes::kPointwise:
    case ops::Axes::kBroadcast:
      return true;
    case ops::Axes::kTrailing:
      return is_behind(static_cast<int64_t>(ops::AxisOf(node, shape->size()).value_or(0)));
    case ops::Axes::kReduce:
      return ops::Reduce(node).keeps_dims() &&
             std::ranges::all_of(ops::Reduce(node).axes().value_or(Ints{0}), is_behind);
    default:
      return false;
  }
}

// The operands that have the axis at its full size. Nothing if it is not known whether one broadcasts.
std::optional<std::vector<const Value*>> OperandsAlong(const Node& node, Axis axis) {
  const Dim& size = *axis.In(*node.output(0));
  std::vector<const Value*> operands;
  for (const Value* operand : std::views::take(node.inputs(), CountDataOperands(node))) {
    if (operand != nullptr && operand->shape() == nullptr) return std::nullopt;
    const Dim* own = operand == nullptr ? nullptr : axis.In(*operand);
    if (own == nullptr || own->Is(1)) continue;
    if (!ProvablyEqual(*own, size)) return std::nullopt;
    operands.push_back(operand);
  }
  return operands;
}

// Nodes that serve the pick alone, and the values from which they have their positions.
struct Blocks {
  std::vector<const Value*> sources;
  std::vector<const Node*> nodes;  // Consumers first.
};

// It has whole blocks only, whose paths all part from one value, and it starts at their first layer. So a residual
// connection and its normalization stay side by side, and attention keeps its projection, as fusers need them.
Blocks BlocksBefore(const Node& pick, Axis axis) {
  constexpr size_t kMaxNodes = 128;
  std::vector<const Value*> open = {pick.input(0)};
  std::vector<const Node*> nodes;
  const auto may_join = [&](const Value* value) {
    const auto is_inside = [&](const Use& use) {
      return &use.user() == &pick || std::ranges::contains(nodes, &use.user());
    };
    const Node* node = value->producer();
    return node != nullptr && node->graph() == pick.graph() && !value->is_pinned() && !value->is_constant() &&
           std::ranges::all_of(value->uses(), is_inside) && KeepsPositionsApart(*node, axis) &&
           OperandsAlong(*node, axis);
  };
  Blocks longest;
  Blocks up_to_last_layer;
  while (nodes.size() < kMaxNodes) {
    const auto next = std::ranges::find_if(open, may_join);
    if (next == open.end()) break;
    const Node& node = *nodes.emplace_back((*next)->producer());
    open.erase(next);
    for (const Value* operand : OperandsAlong(node, axis).value_or(std::vector<const Value*>())) {
      if (!std::ranges::contains(open, operand)) open.push_back(operand);
    }
    if (IsLayer(node)) up_to_last_layer = {open, nodes};
    // All paths have met.
    if (open.size() == 1) longest = up_to_last_layer;
  }
  return longest;
}

// The axis stays, so that the layers keep the forms that runtimes and quantizers look for.
const Value& EmitPick(Patch& patch, const Node& pick, const Value& x, Axis axis) {
  const int64_t place = std::ssize(*x.shape()) - axis.Signed();
  NodeBuilder builder(patch, pick);
  builder.SetInput(0, &x);
  if (pick.op() == Op::kSlice) return builder.SetAxes({place}).Emit();
  const Ints indices = ops::KnownInts(pick.input(1)).value_or(Ints());
  // ONNX Runtime's fuser takes a sum with a Gather for an embedding.
  constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
  if (indices.size() != 1 || indices.front() == kEnd) return builder.SetInts(1, indices).Set("axis", place).Emit();
  return EmitSlice(patch, x, place, indices.front(), indices.front() == -1 ? kEnd : indices.front() + 1);
}

// Slice(Layers(x)) => Layers(Slice(x))
Outcome PickBeforeLayers(const Node& root, Patch& patch) {
  const std::optional<size_t> place = root.input(0)->has_one_use() ? PickedAxis(root) : std::nullopt;
  if (!place) return NoMatch();
  const Axis axis{root.input(0)->shape()->size() - *place};
  const Blocks blocks = BlocksBefore(root, axis);
  if (blocks.nodes.empty()) return NoMatch();

  std::map<const Value*, const Value*> picked;
  for (const Value* source : blocks.sources) picked[source] = &EmitPick(patch, root, *source, axis);
  for (const Node* node : std::views::reverse(blocks.nodes)) {
    std::vector<const Value*> inputs = node->inputs();
    for (const Value*& input : std::views::take(inputs, CountDataOperands(*node)))
      input = picked.contains(input) ? picked.at(input) : input;
    picked[node->output(0)] = &NodeBuilder(patch, *node).SetInputs(inputs).Emit();
  }
  const Value& result = *picked.at(root.input(0));
  const bool drops_axis = root.op() == Op::kGather && HasRank(root.input(1), 0);
  return patch.Replace(drops_axis ? EmitWithAxes(patch, Op::kSqueeze, result, {static_cast<int64_t>(*place)}) : result);
}

}  // namespace

std::vector<Rule> DiscardedWork() {
  return {
      {"pick-before-layers",
       "A Slice or a Gather of a few positions moves ahead of the layers whose other results it discards",
       {Op::kSlice, Op::kGather},
       Exactness::kRounding,
       PickBeforeLayers},
  };
}

}  // namespace whittle::rules
