#include "core/passes/shape_builder.h"

#include <algorithm>
#include <ranges>

#include "core/ops/ort_kernels.h"
#include "core/rewrite/builders.h"

namespace whittle {
namespace {

bool IsNumber(const Dim& size) { return size.number().has_value(); }

// The index of each size in a shape, if it has them all.
std::optional<Ints> IndicesIn(const Shape& shape, const Shape& sizes) {
  Ints positions;
  for (const Dim& size : sizes) {
    const bool follows =
        !positions.empty() && positions.back() + 1 < std::ssize(shape) && shape[positions.back() + 1] == size;
    positions.push_back(follows ? positions.back() + 1 : std::ranges::find(shape, size) - shape.begin());
    if (positions.back() == std::ssize(shape)) return std::nullopt;
  }
  return positions;
}

}  // namespace

void ShapeBuilder::Offer(const Value& tensor) {
  if (tensor.shape() == nullptr || std::ranges::all_of(*tensor.shape(), IsNumber)) return;
  if (!ops::HasOrtKernel("Shape", patch_.opset(), tensor.dtype())) return;
  shapes_.Offer(*tensor.shape(), &tensor);
  for (const auto& [axis, size] : std::views::enumerate(*tensor.shape())) {
    if (!IsNumber(size) && !size.is_unknown()) sources_.Offer(size, {.tensor = &tensor, .axis = axis});
  }
}

void ShapeBuilder::Unwind(const Mark& mark) {
  sources_.Unwind(mark.sources);
  shapes_.Unwind(mark.shapes);
  built_.Unwind(mark.built);
}

bool ShapeBuilder::CanBuild(const Dim& size) const {
  if (size.is_unknown()) return false;
  if (IsNumber(size) || sources_.Find(size) != nullptr) return true;
  if (const Atom* atom = size.atom()) {
    // Div truncates.
    const bool has_operator =
        atom->kind == Atom::Kind::kFloorDiv
            ? ProvablyAtLeast(atom->a, 0)
            : (atom->kind == Atom::Kind::kMin || atom->kind == Atom::Kind::kMax) && MinTakesIntegers(patch_.opset());
    return has_operator && CanBuild(atom->a) && CanBuild(atom->b);
  }
  return std::ranges::all_of(size.terms(), [&](const Term& term) {
    return std::ranges::all_of(term.factors, [&](const auto& atom) { return CanBuild(Dim::Of(atom)); });
  });
}

const Value& ShapeBuilder::Vector(const Shape& sizes) { return Build(sizes, false); }

const Value& ShapeBuilder::Build(const Shape& sizes, bool is_scalar) {
  if (const auto* built = built_.Find({sizes, is_scalar})) return **built;
  return *built_.Offer({sizes, is_scalar}, &Emit(sizes, is_scalar));
}

const Value* ShapeBuilder::TensorOf(const Dim& size) const {
  const Source* source = sources_.Find(size);
  return source == nullptr ? nullptr : source->tensor;
}

const Value& ShapeBuilder::Emit(const Shape& sizes, bool is_scalar) {
  if (std::ranges::all_of(sizes, IsNumber)) {
    const Ints numbers(std::from_range, std::views::transform(sizes, &Dim::constant));
    return patch_.Constant(Tensor::OfInts(DType::kInt64, is_scalar ? Ints() : Ints{std::ssize(numbers)}, numbers));
  }
  if (const auto* whole = is_scalar ? nullptr : shapes_.Find(sizes)) return patch_.Emit(Op::kShape, {*whole});
  for (const Dim& size : sizes) {
    const Value* tensor = TensorOf(size);
    if (const auto positions = tensor == nullptr ? std::nullopt : IndicesIn(*tensor->shape(), sizes))
      return ReadFrom(*tensor, *positions, is_scalar);
  }
  return sizes.size() > 1 ? Join(sizes) : Compute(sizes.front(), is_scalar);
}

// One Shape node for each tensor, however many parts of it are needed.
const Value& ShapeBuilder::ReadFrom(const Value& tensor, const Ints& axes, bool is_scalar) {
  const bool is_run = std::ranges::equal(
      axes, std::views::iota(axes.front(), axes.back() + 1 > axes.front() ? axes.back() + 1 : axes.front()));
  if (!is_scalar && is_run && ShapeHasStartAndEnd(patch_.opset()) && built_.Find({*tensor.shape(), false}) == nullptr) {
    return patch_.Emit(Op::kShape, {&tensor},
                       {{.name = "start", .value = axes.front()}, {.name = "end", .value = axes.back() + 1}});
  }
  return patch_.Emit(Op::kGather, {&Vector(*tensor.shape()), &Build(ShapeOf(axes), is_scalar)});
}

// Neighbours stay together if they are numbers, or come from one tensor.
const Value& ShapeBuilder::Join(const Shape& sizes) {
  const auto belong_together = [&](const Dim& a, const Dim& b) {
    return (IsNumber(a) && IsNumber(b)) || (TensorOf(a) != nullptr && TensorOf(a) == TensorOf(b));
  };
  std::vector<const Value*> parts;
  for (const auto run : std::views::chunk_by(sizes, belong_together))
    parts.push_back(&Vector(Shape(std::from_range, run)));
  return patch_.Emit(Op::kConcat, parts, {{.name = "axis", .value = int64_t{0}}});
}

// Takes the last operation off the expression.
const Value& ShapeBuilder::Compute(const Dim& size, bool is_scalar) {
  const auto apply = [&](Op op, const Dim& a, const Dim& b) -> const Value& {
    const Value& first = Build({a}, is_scalar);
    return patch_.Emit(op, {&first, &Build({b}, is_scalar)});
  };
  if (const Atom* atom = size.atom()) {
    return apply(atom->kind == Atom::Kind::kFloorDiv ? Op::kDiv
                 : atom->kind == Atom::Kind::kMin    ? Op::kMin
                                                     : Op::kMax,
                 atom->a, atom->b);
  }
  if (size.constant() != 0) return apply(Op::kAdd, size - size.constant(), size.constant());
  Term last = size.terms().back();
  if (size.terms().size() > 1) {
    const Dim term = Dim::Of({last}, 0);
    return last.coefficient < 0 ? apply(Op::kSub, size - term, term * -1) : apply(Op::kAdd, size - term, term);
  }
  if (const int64_t coefficient = std::exchange(last.coefficient, 1); coefficient != 1)
    return apply(Op::kMul, Dim::Of({last}, 0), coefficient);
  const Dim factor = Dim::Of(last.factors.back());
  last.factors.pop_back();
  return apply(Op::kMul, Dim::Of({last}, 0), factor);
}

}  // namespace whittle
