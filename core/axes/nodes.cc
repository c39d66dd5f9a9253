#include "core/axes/nodes.h"

#include <algorithm>

#include "core/ops/elements.h"
#include "core/ops/operands.h"
#include "core/ops/reshape_shapes.h"
#include "core/rewrite/builders.h"

namespace whittle::axes {
namespace {

// The places of the unit axes that `longer` has beyond `shorter`, if that is all the difference.
std::optional<Ints> ExtraUnits(const Shape& longer, const Shape& shorter) {
  Ints extra;
  auto next = shorter.begin();
  for (int64_t i = 0; i < std::ssize(longer); ++i) {
    if (next != shorter.end() && ProvablyEqual(*next, longer[i])) {
      ++next;
    } else if (longer[i].Is(1)) {
      extra.push_back(i);
    } else {
      return std::nullopt;
    }
  }
  return next == shorter.end() ? std::optional(extra) : std::nullopt;
}

// Whether a Reshape's shape operand names each size of `output`, but for a -1.
bool ListsEverySize(const Node& reshape, const Shape& output) {
  const Shape target = ops::ElementsOf(reshape.input(1)).value_or(Shape());
  return ProvablyEqual(*reshape.output(0)->shape(), output) &&
         std::ranges::equal(target, output, [](const Dim& entry, const Dim& size) {
           return entry.Is(-1) || ProvablyEqual(entry, size);
         });
}

}  // namespace

std::optional<Chain> ChainOf(const Node& node) {
  const bool reshapes =
      std::ranges::contains(std::initializer_list{Op::kReshape, Op::kFlatten, Op::kSqueeze, Op::kUnsqueeze}, node.op());
  if (!reshapes && node.op() != Op::kTranspose) return std::nullopt;
  const Shape* input = node.input(0)->shape();
  const Shape* output = node.output(0)->shape();
  if (input == nullptr || output == nullptr) return std::nullopt;
  if (reshapes) return Change::Regroup(0, *input, *output).Canonical();
  const Ints perm = ops::PermutationOf(node).value_or(Ints());
  return std::ranges::is_permutation(perm, ops::AllAxes(input->size())) ? std::optional(MovesOf(perm)) : std::nullopt;
}

std::optional<NodeSequence> NodeSequence::Find(const std::vector<Step>& steps, std::span<const Node* const> originals,
                                               int64_t opset) {
  NodeSequence sequence;
  for (const Step& step : steps) {
    const auto planned =
        step.is_transpose() ? Planned{.op = Op::kTranspose, .numbers = step.perm} : PlanReshape(step, originals, opset);
    if (!planned) return std::nullopt;
    sequence.nodes_.push_back(*planned);
  }
  return sequence;
}

std::optional<NodeSequence::Planned> NodeSequence::PlanReshape(const Step& step, std::span<const Node* const> originals,
                                                               int64_t opset) {
  if (auto added = ExtraUnits(step.output, step.input))
    return Planned{.op = Op::kUnsqueeze, .numbers = std::move(*added)};
  if (auto removed = ExtraUnits(step.input, step.output))
    return Planned{.op = Op::kSqueeze, .numbers = std::move(*removed)};
  Shape positive;
  for (const Node* node : originals) {
    if (node->op() == Op::kReshape) positive.append_range(ops::SizesKnownPositive(*node));
  }
  if (auto target = ops::ConstantShapeOperand(step.input, step.output, positive))
    return Planned{.numbers = std::move(*target)};
  for (int64_t cut = 0; step.output.size() == 2 && cut <= std::ssize(step.input); ++cut) {
    const std::span input(step.input);
    if (ProvablyEqual(Shape{Product(input.first(cut)), Product(input.subspan(cut))}, step.output))
      return Planned{.op = Op::kFlatten, .numbers = {cut}};
  }
  for (const Node* node : originals) {
    if (node->op() != Op::kReshape || !ListsEverySize(*node, step.output)) continue;
    // Beside a -1 no size is zero, and allowzero is never needed.
    const bool is_safe =
        !ops::SizesKnownPositive(*node).empty() || ops::SurvivesZeros(step.input, step.output, positive);
    if (is_safe || ReshapeHasAllowZero(opset)) return Planned{.target = node->input(1), .allows_zero = !is_safe};
  }
  return std::nullopt;
}

int64_t NodeSequence::transposes() const { return std::ranges::count(nodes_, Op::kTranspose, &Planned::op); }

const Value& NodeSequence::Emit(Patch& patch, const Value& input) const {
  const Value* value = &input;
  for (const Planned& node : nodes_) {
    if (node.op == Op::kTranspose) {
      value = &patch.Emit(node.op, {value}, {{.name = "perm", .value = node.numbers}});
    } else if (node.op == Op::kFlatten) {
      value = &patch.Emit(node.op, {value}, {{.name = "axis", .value = node.numbers.front()}});
    } else if (node.op != Op::kReshape) {
      value = &EmitWithAxes(patch, node.op, *value, node.numbers);
    } else {
      std::vector<Attribute> attributes;
      if (node.allows_zero) attributes.push_back({.name = "allowzero", .value = int64_t{1}});
      value = &patch.Emit(node.op, {value, node.target != nullptr ? node.target : &IntsConstant(patch, node.numbers)},
                          attributes);
    }
  }
  return *value;
}

}  // namespace whittle::axes
