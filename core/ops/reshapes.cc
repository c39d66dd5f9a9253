// Operators that give the same elements, in the same order, another shape.

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/ops/elements.h"
#include "core/ops/operands.h"
#include "core/ops/reshape_shapes.h"
#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

Inferred InferReshape(const Node& node) {
  const auto target = ElementsOf(node.input(1));
  if (!target) return Gives(node, OfRank(KnownLength(node.input(1))));
  const bool zero_copies = !Attributes(node).Flag("allowzero");
  return Gives(node, WHITTLE_TRY(Reshaped(node.input(0)->shape(), *target, zero_copies)));
}

Inferred InferFlatten(const Node& node) {
  const Shape* input = node.input(0)->shape();
  if (input == nullptr) return Gives(node, Shape(2));
  const int64_t axis = Attributes(node).Int("axis");
  const size_t cut = axis == std::ssize(*input) ? input->size() : WHITTLE_TRY(ResolveAxis(axis, input->size()));
  return Gives(node, Shape{Product(std::span(*input).first(cut)), Product(std::span(*input).subspan(cut))});
}

Inferred InferSqueeze(const Node& node) {
  const Shape* input = node.input(0)->shape();
  const IntList axes = ListOf(node, "axes", 1);
  // Runtimes differ on whether an empty list means all axes or none.
  if (input == nullptr || (axes.is_given && (!axes.values || axes.values->empty()))) return Gives(node, std::nullopt);
  const std::vector<bool> is_named = WHITTLE_TRY(MarkAxes(axes.values.value_or(Ints()), input->size()));
  Shape shape;
  for (size_t i = 0; i < input->size(); ++i) {
    const Dim& dim = (*input)[i];
    if (!axes.is_given && !dim.Is(1) && !ProvablyDifferent(dim, 1)) return Gives(node, std::nullopt);
    if (is_named[i] && ProvablyDifferent(dim, 1)) return std::unexpected("it removes an axis whose size is not 1");
    if (axes.is_given ? !is_named[i] : !dim.Is(1)) shape.push_back(dim);
  }
  return Gives(node, std::move(shape));
}

Inferred InferUnsqueeze(const Node& node) {
  const Shape* input = node.input(0)->shape();
  const IntList axes = ListOf(node, "axes", 1);
  if (input == nullptr || !axes.values) return Gives(node, std::nullopt);
  const std::vector<bool> is_new = WHITTLE_TRY(MarkAxes(*axes.values, input->size() + axes.values->size()));
  Shape shape;
  auto next = input->begin();
  for (const bool added : is_new) shape.push_back(added ? Dim(1) : *next++);
  return Gives(node, std::move(shape));
}

std::vector<Array> SameElements(const Node& node, PlanBuilder& builder) { return {builder.Input(node, 0)}; }

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kFlatten,
     .name = "Flatten",
     .attributes = {attr::Int("axis", 1)},
     .traits = Trait::kMovesData | Trait::kChangesLayout,
     .infer = InferFlatten,
     .evaluate = SameElements},
    {.op = Op::kIdentity,
     .name = "Identity",
     .traits = Trait::kMovesData,
     .infer = InferLikeInput,
     .evaluate = SameElements},
    {.op = Op::kReshape,
     .name = "Reshape",
     .first_opset = 5,
     .inputs = {2, 2},
     .attributes = {attr::Flag("allowzero")},
     .traits = Trait::kMovesData | Trait::kChangesLayout | Trait::kShapedByOperands,
     .infer = InferReshape,
     .evaluate = SameElements},
    {.op = Op::kSqueeze,
     .name = "Squeeze",
     .inputs = {1, 2},
     .attributes = {attr::Ints("axes")},
     .traits = Trait::kMovesData | Trait::kChangesLayout | Trait::kShapedByOperands,
     .infer = InferSqueeze,
     .evaluate = SameElements},
    {.op = Op::kUnsqueeze,
     .name = "Unsqueeze",
     .inputs = {1, 2},
     .attributes = {attr::Ints("axes")},
     .traits = Trait::kMovesData | Trait::kChangesLayout | Trait::kShapedByOperands,
     .infer = InferUnsqueeze,
     .evaluate = SameElements},
});

}  // namespace

std::span<const OpDef> ReshapeOps() { return kRows; }

}  // namespace whittle::ops
