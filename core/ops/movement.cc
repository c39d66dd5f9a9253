// Operators that move, repeat or pick elements, and compute nothing.

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/ops/elements.h"
#include "core/ops/operands.h"
#include "core/ops/shapes.h"
#include "core/ops/slicing.h"

namespace whittle::ops {
namespace {

using kernels::Axis;
using Arrays = std::vector<Array>;

std::vector<Axis> AxesOf(const Array& array) {
  const Ints strides = array.strides();
  std::vector<Axis> axes;
  for (size_t i = 0; i < array.rank(); ++i) axes.push_back({.size = array.shape[i], .stride = strides[i]});
  return axes;
}

Inferred InferTranspose(const Node& node) {
  const auto perm = PermutationOf(node);
  if (!perm) return Gives(node, std::nullopt);
  const Shape input = node.input(0)->shape() != nullptr ? *node.input(0)->shape() : Shape(perm->size());
  if (perm->size() != input.size() || std::ranges::any_of(*perm, [](int64_t axis) { return axis < 0; })) {
    return std::unexpected("its perm is no permutation of the axes");
  }
  const std::vector<size_t> axes = WHITTLE_TRY(ResolveAxes(*perm, input.size()));
  Shape shape;
  for (const size_t axis : axes) shape.push_back(input[axis]);
  return Gives(node, std::move(shape));
}

Arrays EvaluateTranspose(const Node& node, PlanBuilder& builder) {
  return {builder.Transpose(builder.Input(node, 0), PermutationOf(node).value_or(Ints()))};
}

bool HasElements(const Value* part) {
  return std::ranges::all_of(*part->shape(), [](const Dim& size) { return ProvablyAtLeast(size, 1); });
}

// ONNX Runtime does not check the other sizes of a part that is empty, so only a part with elements is a witness.
std::expected<Dim, std::string> SharedSize(std::span<const Value* const> parts, size_t axis) {
  Dim witnessed;
  std::optional<Dim> agreed;
  for (const Value* part : parts) {
    const Dim& size = (*part->shape())[axis];
    const auto unified = HasElements(part) ? Unify(witnessed, size) : witnessed;
    if (!unified) return std::unexpected("its inputs differ in size on another axis");
    witnessed = *unified;
    agreed = !agreed || ProvablyEqual(*agreed, size) ? size : Dim();
  }
  return witnessed.is_unknown() ? agreed.value_or(Dim()) : witnessed;
}

Inferred InferConcat(const Node& node) {
  const std::vector<const Value*> parts = node.inputs();
  if (node.FindAttribute("axis") == nullptr) return std::unexpected("it has no axis");
  if (std::ranges::contains(parts, nullptr, &Value::shape)) return Gives(node, std::nullopt);
  Shape shape(parts.front()->shape()->size(), 0);
  const size_t axis = WHITTLE_TRY(AxisOf(node, shape.size()));
  for (const Value* part : parts) {
    if (part->shape()->size() != shape.size()) return std::unexpected("its inputs differ in rank");
    shape[axis] = shape[axis] + (*part->shape())[axis];
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    if (i != axis) shape[i] = WHITTLE_TRY(SharedSize(parts, i));
  }
  return Gives(node, std::move(shape));
}

Equalities ConcatEqualities(const Node& node) {
  std::vector<const Value*> parts = node.inputs();
  if (std::ranges::contains(parts, nullptr, &Value::shape)) return {};
  std::erase_if(parts, std::not_fn(HasElements));
  Equalities equalities;
  for (const Value* part : parts) {
    const Shape& first = *parts.front()->shape();
    for (size_t i = 0; i < first.size(); ++i) {
      if (i != AxisOf(node, first.size())) equalities.emplace_back(first[i], (*part->shape())[i]);
    }
  }
  return equalities;
}

Arrays EvaluateConcat(const Node& node, PlanBuilder& builder) {
  Arrays parts;
  for (const Value* input : node.inputs()) parts.push_back(builder.Of(*input));
  return {builder.Concat(parts, AxisOf(node, parts.front().rank()).value())};
}

// The size of each piece of a Split, along an axis of size `whole`.
std::expected<Shape, std::string> PieceSizes(const Node& node, const Dim& whole) {
  const auto pieces = std::ssize(node.outputs());
  const IntList given = ListOf(node, "split", 1);
  if (given.values) {
    Dim sum = 0;
    for (const int64_t size : *given.values) sum = size < 0 ? Dim() : sum + size;
    if (std::ssize(*given.values) != pieces || sum.is_unknown() || ProvablyDifferent(sum, whole)) {
      return std::unexpected("its sizes do not add up to the axis");
    }
    return ShapeOf(*given.values);
  }
  if (given.is_given) {
    const Shape sizes = ElementsOf(node.input(1)).value_or(Shape());
    return std::ssize(sizes) == pieces ? sizes : Shape(pieces);
  }
  const auto total = whole.number();
  const bool is_even =
      node.FindAttribute("num_outputs") == nullptr || ProvablyEqual(FloorDiv(whole, pieces) * pieces, whole);
  if (!total) return Shape(pieces, is_even ? FloorDiv(whole, pieces) : Dim());
  const int64_t size = *total / pieces + (*total % pieces == 0 ? 0 : 1);
  const int64_t last = *total - size * (pieces - 1);
  if (last != size && (last <= 0 || Attributes(node).Int("num_outputs") != pieces)) return Shape(pieces);
  Shape sizes(pieces, size);
  sizes.back() = last;
  return sizes;
}

Inferred InferSplit(const Node& node) {
  std::vector types(node.outputs().size(), Type::OfTensor(node.input(0)->dtype()));
  if (node.input(0)->shape() == nullptr) return types;
  Shape shape = *node.input(0)->shape();
  const size_t axis = WHITTLE_TRY(AxisOf(node, shape.size()));
  const Shape sizes = WHITTLE_TRY(PieceSizes(node, shape[axis]));
  for (size_t i = 0; i < types.size(); ++i) {
    shape[axis] = sizes[i];
    types[i] = types[i].WithShape(shape);
  }
  return types;
}

Arrays EvaluateSplit(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Input(node, 0);
  const size_t axis = AxisOf(node, x.rank()).value();
  const Shape sizes = PieceSizes(node, x.shape[axis]).value();
  std::vector<Axis> axes = AxesOf(x);
  Arrays pieces;
  int64_t offset = 0;
  for (const Dim& size : sizes) {
    axes[axis].size = size.number().value_or(0);
    pieces.push_back(builder.Strided(x, offset, axes));
    offset += axes[axis].size * axes[axis].stride;
  }
  return pieces;
}

Inferred InferSlice(const Node& node) {
  if (node.input(0)->shape() == nullptr) return Gives(node, std::nullopt);
  Shape shape = *node.input(0)->shape();
  if (const auto cuts = WHITTLE_TRY(CutsOf(node, shape.size()))) {
    for (const Cut& cut : *cuts) shape[cut.axis] = Resolve(cut, shape[cut.axis]).count;
    return Gives(node, std::move(shape));
  }
  const IntList axes = ListOf(node, "axes", 3);
  if (!axes.values) return Gives(node, Shape(shape.size()));
  const std::vector<size_t> cut_axes = WHITTLE_TRY(ResolveAxes(*axes.values, shape.size()));
  for (const size_t axis : cut_axes) shape[axis] = Dim();
  return Gives(node, std::move(shape));
}

Arrays EvaluateSlice(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Input(node, 0);
  const auto cuts = CutsOf(node, x.rank()).value();
  if (!cuts) return {};
  std::vector<Axis> axes = AxesOf(x);
  int64_t offset = 0;
  for (const Cut& cut : *cuts) {
    Axis& axis = axes[cut.axis];
    const Stretch stretch = Resolve(cut, axis.size);
    const auto first = stretch.first.number();
    const auto count = stretch.count.number();
    if (!first || !count) return {};
    offset += *first * axis.stride;
    axis = {.size = *count, .stride = *count > 1 ? axis.stride * cut.step : 0};
  }
  return {builder.Strided(x, offset, axes)};
}

Inferred InferGather(const Node& node) {
  const Shape* indices = node.input(1)->shape();
  if (node.input(0)->shape() == nullptr || indices == nullptr) return Gives(node, std::nullopt);
  Shape shape = *node.input(0)->shape();
  const size_t axis = WHITTLE_TRY(AxisOf(node, shape.size()));
  for (const int64_t index : KnownInts(node.input(1)).value_or(Ints())) {
    if (ProvablyAtLeast(index < 0 ? -(index + 1) : index, shape[axis]))
      return std::unexpected("an index is out of range");
  }
  shape.insert_range(shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis)), *indices);
  return Gives(node, std::move(shape));
}

Arrays EvaluateGather(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Input(node, 0);
  return {builder.Gather(x, builder.Input(node, 1), AxisOf(node, x.rank()).value())};
}

Inferred InferExpand(const Node& node) {
  const std::optional<Shape> target = WHITTLE_TRY(ShapeFrom(node.input(1)));
  if (node.input(0)->shape() == nullptr || !target) return Gives(node, std::nullopt);
  return Gives(node, WHITTLE_TRY(BroadcastShapes(*node.input(0)->shape(), *target)));
}

Arrays EvaluateExpand(const Node& node, PlanBuilder& builder) {
  return {builder.Broadcast(builder.Input(node, 0), node.output(0)->type().static_shape().value_or(Ints()))};
}

Inferred InferTile(const Node& node) {
  const Shape* input = node.input(0)->shape();
  if (input == nullptr) return Gives(node, OfRank(KnownLength(node.input(1))));
  Shape shape = WHITTLE_TRY(ShapeFrom(node.input(1))).value_or(Shape(input->size()));
  if (shape.size() != input->size()) return std::unexpected("it does not have one repeat for each axis");
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = shape[i] * (*input)[i];
  return Gives(node, std::move(shape));
}

Arrays EvaluateTile(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Input(node, 0);
  const Ints repeats = KnownInts(node.input(1)).value_or(Ints());
  if (repeats.size() != x.rank()) return {};
  std::vector<Axis> axes;
  for (const Axis& axis : AxesOf(x)) axes.append_range(std::array{Axis{repeats[axes.size() / 2], 0}, axis});
  return {builder.Strided(x, 0, axes)};
}

Inferred InferPad(const Node& node) {
  if (node.input(0)->shape() == nullptr) return Gives(node, std::nullopt);
  Shape shape = *node.input(0)->shape();
  const Shape pads = PadsOf(node, shape.size()).value_or(Shape(2 * shape.size()));
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = shape[i] + pads[i] + pads[i + shape.size()];
  return Gives(node, std::move(shape));
}

// Each row of the result is gathered: from the updates if an index names it, or else from the data.
Arrays EvaluateScatter(const Node& node, PlanBuilder& builder) {
  const Array data = builder.Input(node, 0);
  const Array indices = builder.Input(node, 1);
  const Array updates = builder.Input(node, 2);
  const size_t depth = indices.rank() == 0 ? 0 : indices.shape.back();
  if (Attributes(node).String("reduction") != "none" || depth == 0 || depth > data.rank()) return {};
  const int64_t count = indices.count() / static_cast<int64_t>(depth);
  const int64_t rows = data.count(0, depth);
  const int64_t width = data.count(depth, data.rank());
  if (updates.count() != Dim(count) * width) return {};

  Array named = builder.Number(0, indices);
  for (size_t axis = 0; axis < depth; ++axis) {
    const Array coordinates =
        builder.Strided(indices, static_cast<int64_t>(axis), std::array{Axis{count, static_cast<int64_t>(depth)}});
    // Gathering checks a coordinate, and resolves a negative one.
    const Array checked = builder.Gather(builder.CountUp(data.shape[axis]), coordinates, 0);
    named = builder.Map(
        kernels::kAdd,
        {builder.Map(kernels::kMul, {named, builder.Number(static_cast<double>(data.shape[axis]), named)}), checked});
  }
  const Array update = builder.Invert(named, rows);
  const Array own =
      builder.Map(kernels::kAdd, {builder.CountUp(rows), builder.Number(static_cast<double>(count), named)});
  const Array source =
      builder.Map(kernels::kSelect, {builder.Map(kernels::kLess, {update, builder.Number(0, named)}), own, update});
  return {builder.Gather(builder.Concat(std::array{updates.Reshaped({count, width}), data.Reshaped({rows, width})}, 0),
                         source, 0)};
}

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kConcat,
     .name = "Concat",
     .first_opset = 4,
     .inputs = {1, Arity::kAny},
     .attributes = {attr::Int("axis")},
     .traits = Trait::kSelects,
     .infer = InferConcat,
     .evaluate = EvaluateConcat,
     .equalities = ConcatEqualities,
     .axes = Axes::kConcat},
    {.op = Op::kExpand,
     .name = "Expand",
     .first_opset = 8,
     .inputs = {2, 2},
     .traits = Trait::kMovesData | Trait::kShapedByOperands,
     .infer = InferExpand,
     .evaluate = EvaluateExpand},
    {.op = Op::kGather,
     .name = "Gather",
     .inputs = {2, 2},
     .attributes = {attr::Int("axis")},
     .traits = Trait::kMovesData,
     .infer = InferGather,
     .evaluate = EvaluateGather,
     .axes = Axes::kGather},
    {.op = Op::kPad,
     .name = "Pad",
     .first_opset = 2,
     .inputs = {1, 4},
     .attributes = {attr::String("mode", "constant"), attr::Ints("pads"), attr::Float("value")},
     .traits = Trait::kSelects | Trait::kShapedByOperands,
     .infer = InferPad,
     .axes = Axes::kPad},
    {.op = Op::kScatterND,
     .name = "ScatterND",
     .first_opset = 11,
     .inputs = {3, 3},
     .attributes = {attr::String("reduction", "none")},
     .traits = Trait::kSelects,
     .infer = InferLikeInput,
     .evaluate = EvaluateScatter},
    {.op = Op::kSlice,
     .name = "Slice",
     .inputs = {1, 5},
     .attributes = {attr::Ints("axes"), attr::Ints("ends"), attr::Ints("starts")},
     .traits = Trait::kMovesData | Trait::kShapedByOperands,
     .infer = InferSlice,
     .evaluate = EvaluateSlice,
     .axes = Axes::kSlice},
    {.op = Op::kSplit,
     .name = "Split",
     .first_opset = 2,
     .inputs = {1, 2},
     .outputs = {1, Arity::kAny},
     .attributes = {attr::Int("axis"), attr::Int("num_outputs"), attr::Ints("split")},
     .traits = Trait::kMovesData | Trait::kShapedByOperands,
     .infer = InferSplit,
     .evaluate = EvaluateSplit,
     .axes = Axes::kSplit},
    {.op = Op::kTile,
     .name = "Tile",
     .first_opset = 6,
     .inputs = {2, 2},
     .traits = Trait::kMovesData | Trait::kShapedByOperands,
     .infer = InferTile,
     .evaluate = EvaluateTile,
     .axes = Axes::kTile},
    {.op = Op::kTranspose,
     .name = "Transpose",
     .attributes = {attr::Ints("perm")},
     .traits = Trait::kMovesData | Trait::kChangesLayout,
     .infer = InferTranspose,
     .evaluate = EvaluateTranspose},
});

}  // namespace

std::span<const OpDef> MovementOps() { return kRows; }

}  // namespace whittle::ops
