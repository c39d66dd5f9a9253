// Operators that make a tensor from a few numbers, or describe one.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/base/error.h"
#include "core/ops/elements.h"
#include "core/ops/operands.h"
#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

using Arrays = std::vector<Array>;

Ints ResultShape(const Node& node) { return node.output(0)->type().static_shape().value_or(Ints()); }

// Import turns every other form of Constant into a constant.
Inferred InferSparseConstant(const Node& node) {
  const auto* sparse = node.attribute<SparseTensor>("sparse_value");
  if (sparse == nullptr) return std::unexpected("it has no value");
  return Gives(sparse->values.dtype(), ShapeOf(sparse->shape));
}

// The index of each stored value in the dense tensor, in rising order. Nothing if the indices are malformed.
std::optional<Ints> FlatPositions(const SparseTensor& sparse) {
  const int64_t stored = sparse.values.count();
  const bool is_flat = sparse.indices.shape() == Ints{stored};
  const Ints limits = is_flat ? Ints{CountElements(sparse.shape).value_or(0)} : sparse.shape;
  const auto bytes = sparse.indices.bytes().InMemory();
  if (!bytes || sparse.indices.dtype() != DType::kInt64 || sparse.indices.count() != stored * std::ssize(limits)) {
    return std::nullopt;
  }
  Ints positions(stored);
  for (size_t i = 0; std::cmp_less(i, sparse.indices.count()); ++i) {
    int64_t index = 0;
    std::memcpy(&index, &bytes->view()[i * sizeof(index)], sizeof(index));
    const int64_t limit = limits[i % limits.size()];
    if (index < 0 || index >= limit) return std::nullopt;
    positions[i / limits.size()] = positions[i / limits.size()] * limit + index;
  }
  return std::ranges::is_sorted(positions) ? std::optional(positions) : std::nullopt;
}

Arrays EvaluateSparseConstant(const Node& node, PlanBuilder& builder) {
  const SparseTensor& sparse = *node.attribute<SparseTensor>("sparse_value");
  const int64_t width = BitWidth(sparse.values.dtype()) / 8;
  const auto positions = FlatPositions(sparse);
  if (!positions || width == 0 || width > 8) return {};
  const auto fill = [values = sparse.values.bytes(), at = *positions, width](int64_t offset, std::span<std::byte> out) {
    std::ranges::fill(out, std::byte{0});
    for (auto it = std::ranges::lower_bound(at, offset / width); it != at.end(); ++it) {
      const int64_t position = *it * width - offset;
      if (position >= std::ssize(out)) break;
      if (!values.ReadAt((it - at.begin()) * width, out.subspan(position, width))) return false;
    }
    return true;
  };
  return {builder.Generate(sparse.values.dtype(), sparse.shape, {fill})};
}

Tensor ValueAttribute(const Node& node) { return node.attribute_or("value", Tensor::OfFloats({}, std::array{0.0F})); }

Inferred InferConstantOfShape(const Node& node) {
  if (ValueAttribute(node).count() != 1) return std::unexpected("its value is not one element");
  return Gives(ValueAttribute(node).dtype(), WHITTLE_TRY(ShapeFrom(node.input(0))));
}

Arrays EvaluateConstantOfShape(const Node& node, PlanBuilder& builder) {
  return {builder.Broadcast(builder.Load(ValueAttribute(node)).Reshaped({}), ResultShape(node))};
}

std::optional<double> KnownNumber(const Value& value) {
  // Runtimes count the steps in double, which holds integers exactly below this.
  constexpr int64_t kExactInDouble = int64_t{1} << 52;
  if (const auto integer = KnownInt(&value); integer && *integer > -kExactInDouble && *integer < kExactInDouble) {
    return static_cast<double>(*integer);
  }
  const auto doubles = value.contents() == nullptr ? std::nullopt : value.contents()->AsDoubles();
  return doubles && doubles->size() == 1 ? std::optional(doubles->front()) : std::nullopt;
}

Inferred InferRange(const Node& node) {
  if (const int64_t step = ElementOf(node.input(2)).number().value_or(0);
      step != 0 && !(KnownInt(node.input(0)) && KnownInt(node.input(1)))) {
    const Dim span = (ElementOf(node.input(1)) - ElementOf(node.input(0))) * (step > 0 ? 1 : -1);
    const Dim stride = Dim(step) * (step > 0 ? 1 : -1);
    return Gives(node, Shape{Max(FloorDiv(span + stride - 1, stride), 0)});
  }
  const auto start = KnownNumber(*node.input(0));
  const auto limit = KnownNumber(*node.input(1));
  const auto delta = KnownNumber(*node.input(2));
  if (!start || !limit || !delta || node.input(0)->dtype() == DType::kFloat16) return Gives(node, Shape(1));
  if (*delta == 0) return std::unexpected("its step is zero");
  const double steps = std::ceil((*limit - *start) / *delta);
  // For floats, runtimes differ in which of these operations they do in double.
  const auto narrow_span = static_cast<float>(*limit - *start);
  const bool is_agreed =
      node.input(0)->dtype() != DType::kFloat ||
      (steps == std::ceil(narrow_span / *delta) && steps == std::ceil(narrow_span / static_cast<float>(*delta)));
  constexpr double kMaxSteps = 0x1p52;
  if (!is_agreed || !std::isfinite(steps) || steps > kMaxSteps) return Gives(node, Shape(1));
  return Gives(node, Shape{static_cast<int64_t>(std::max(steps, 0.0))});
}

// Whether adding the step again and again, in float, strays from the multiples of the step.
bool Drifts(double start, double step, int64_t count) {
  constexpr int64_t kMaxCheckedSteps = int64_t{1} << 20;
  constexpr double kTolerance = 1e-5;
  if (count > kMaxCheckedSteps) return true;
  auto sum = static_cast<float>(start);
  for (int64_t i = 0; i < count; ++i, sum += static_cast<float>(step)) {
    const double multiple = start + static_cast<double>(i) * step;
    if (std::abs(sum - multiple) > kTolerance * std::max(std::abs(multiple), 1.0)) return true;
  }
  return false;
}

Arrays EvaluateRange(const Node& node, PlanBuilder& builder) {
  const Array start = builder.Widen(builder.Input(node, 0)).Reshaped({});
  // Some runtimes add the step again and again, and so gather rounding errors.
  if (IsFloatingPoint(start.dtype)) builder.MarkInexact();
  const int64_t count = CountElements(ResultShape(node)).value_or(0);
  if (start.dtype == DType::kFloat &&
      Drifts(KnownNumber(*node.input(0)).value_or(0), KnownNumber(*node.input(2)).value_or(0), count)) {
    builder.Refuse("runtimes differ on a range of so many inexact steps");
  }
  const Array indices = builder.Convert(builder.CountUp(count), start.dtype);
  return {
      builder.Map(kernels::kAdd, {start, builder.Map(kernels::kMul, {indices, builder.Input(node, 2).Reshaped({})})})};
}

Inferred InferShape(const Node& node) {
  const Shape* shape = node.input(0)->shape();
  if (shape == nullptr) return Gives(DType::kInt64, Shape(1));
  const AxisRange axes = ReportedAxes(node, shape->size());
  return Gives(DType::kInt64, Shape{static_cast<int64_t>(axes.last - axes.first)});
}

Inferred InferSize(const Node& /*node*/) { return Gives(DType::kInt64, Shape()); }

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kConstant,
     .name = "Constant",
     .first_opset = 11,
     .inputs = {0, 0},
     .attributes = {attr::SparseTensor("sparse_value")},
     .infer = InferSparseConstant,
     .evaluate = EvaluateSparseConstant},
    {.op = Op::kConstantOfShape,
     .name = "ConstantOfShape",
     .first_opset = 9,
     .attributes = {attr::Tensor("value")},
     .traits = Trait::kShapedByOperands,
     .infer = InferConstantOfShape,
     .evaluate = EvaluateConstantOfShape},
    {.op = Op::kRange,
     .name = "Range",
     .first_opset = 11,
     .inputs = {3, 3},
     .attributes = {attr::Int("stash_type", 1)},
     .traits = Trait::kOrdersValues | Trait::kShapedByOperands,
     .infer = InferRange,
     .evaluate = EvaluateRange},
    {.op = Op::kShape, .name = "Shape", .attributes = {attr::Int("end"), attr::Int("start")}, .infer = InferShape},
    {.op = Op::kSize, .name = "Size", .infer = InferSize},
});

}  // namespace

std::span<const OpDef> GeneratorOps() { return kRows; }

}  // namespace whittle::ops
