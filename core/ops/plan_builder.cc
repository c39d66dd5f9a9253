#include "core/ops/plan_builder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/base/error.h"
#include "core/ops/op_def.h"
#include "core/tensor/magnitudes.h"

namespace whittle::ops {
namespace {

using kernels::Axis;
using kernels::ScalarCode;
using kernels::View;

// The types that kernels can read as numbers.
std::optional<ScalarCode> NumericCode(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return kernels::kBool;
    case DType::kInt8:
      return kernels::kI8;
    case DType::kUint8:
      return kernels::kU8;
    case DType::kInt16:
      return kernels::kI16;
    case DType::kUint16:
      return kernels::kU16;
    case DType::kInt32:
      return kernels::kI32;
    case DType::kUint32:
      return kernels::kU32;
    case DType::kInt64:
      return kernels::kI64;
    case DType::kUint64:
      return kernels::kU64;
    case DType::kFloat16:
      return kernels::kF16;
    case DType::kBfloat16:
      return kernels::kBF16;
    case DType::kFloat:
      return kernels::kF32;
    case DType::kDouble:
      return kernels::kF64;
    default:
      return std::nullopt;
  }
}

// Other types are moved as words of their width, or failing that, loaded as plain bytes.
ScalarCode StorageCode(DType dtype) {
  return NumericCode(dtype).value_or(BitWidth(dtype) == 64 ? kernels::kU64 : kernels::kU8);
}

DType ComputeType(DType dtype) {
  if (IsFloatingPoint(dtype)) return dtype == DType::kDouble ? dtype : DType::kFloat;
  return dtype == DType::kUint64 ? dtype : DType::kInt64;
}

// Whether every runtime gives the same bits for this operation on floating-point numbers.
bool IsCorrectlyRounded(kernels::MapCode op) {
  using enum kernels::MapCode;
  return std::ranges::contains(std::initializer_list{kAdd, kSub, kMul, kDiv, kSqrt, kRemainder, kNeg, kAbs, kEqual,
                                                     kLess, kLessOrEqual, kSelect, kFloor, kCeil, kRound},
                               op);
}

bool Picks(kernels::MapCode op) { return op == kernels::kMin || op == kernels::kMax; }

std::vector<Axis> BroadcastAxes(const Array& array, const Ints& shape) {
  const Ints strides = array.strides();
  std::vector<Axis> axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t back = shape.size() - i;
    const bool repeats = back > array.rank() || array.shape[array.rank() - back] == 1;
    axes.push_back({.size = shape[i], .stride = repeats ? 0 : strides[array.rank() - back]});
  }
  return axes;
}

kernels::Load NothingToLoad() {
  return {[](int64_t /*offset*/, std::span<std::byte> /*block*/) { return false; }};
}

}  // namespace

int64_t Array::count() const { return count(0, rank()); }

int64_t Array::count(size_t first, size_t last) const {
  return CountElements(std::span(shape).subspan(first, last - first)).value_or(0);
}

Ints Array::strides() const {
  Ints strides(rank(), count() == 0 ? 0 : 1);
  for (size_t axis = rank(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

void PlanBuilder::Add(const Node& node) {
  const std::vector<Array> results = DefOf(node.op()).evaluate(node, *this);
  if (results.size() < node.outputs().size()) Refuse(kUnsupportedForm);
  for (size_t i = 0; i < node.outputs().size() && !refusal_; ++i) {
    const Value* output = node.output(i);
    if (output == nullptr) continue;
    const Array array = Convert(results[i], output->dtype()).Reshaped(output->type().static_shape().value_or(Ints()));
    if (array.count() != results[i].count()) Refuse(kUnsupportedForm);
    arrays_[output] = array;
  }
}

Array PlanBuilder::Of(const Value& value) {
  if (const auto found = arrays_.find(&value); found != arrays_.end()) return found->second;
  return arrays_[&value] = value.contents() != nullptr
                               ? Load(*value.contents())
                               : Generate(value.dtype(), value.type().static_shape().value_or(Ints()), NothingToLoad());
}

Array PlanBuilder::Load(const Tensor& tensor) {
  const auto read = [bytes = tensor.bytes()](int64_t offset, std::span<std::byte> block) {
    return bytes.ReadAt(offset, block).has_value();
  };
  const auto* memory = tensor.bytes().file() == nullptr ? tensor.bytes().view().data() : nullptr;
  Array array = Generate(tensor.dtype(), tensor.shape(), {read, reinterpret_cast<const std::byte*>(memory)});
  loaded_.emplace(array.step, tensor.bytes());
  return array;
}

Array PlanBuilder::Generate(DType dtype, Ints shape, kernels::Load fill) {
  if (BitWidth(dtype) == 0) Refuse(kUnsupportedType);
  return Push(dtype, std::move(shape), std::move(fill));
}

Array PlanBuilder::CountUp(int64_t count) {
  const auto fill = [](int64_t offset, std::span<std::byte> block) {
    constexpr int64_t kWidth = sizeof(int64_t);
    for (int64_t at = 0; at < std::ssize(block); at += kWidth) {
      const int64_t index = (offset + at) / kWidth;
      std::memcpy(&block[at], &index, kWidth);
    }
    return true;
  };
  return Generate(DType::kInt64, {count}, {fill});
}

Array PlanBuilder::Number(double value, const Array& like) {
  const DType dtype = ComputeType(like.dtype);
  if (dtype == DType::kDouble) return Load(Tensor::OfDouble(value));
  if (dtype == DType::kFloat) return Load(Tensor::OfFloats({}, std::array{static_cast<float>(value)}));
  const bool fits = std::abs(value) < 0x1p63;
  if (!fits) Refuse(kUnsupportedType);
  return Load(Tensor::OfInts(dtype, {}, std::array{fits ? static_cast<int64_t>(value) : 0}));
}

Array PlanBuilder::Convert(const Array& array, DType dtype) {
  if (array.dtype == dtype) return array;
  if (!NumericCode(array.dtype) || !NumericCode(dtype)) Refuse(kUnsupportedType);
  // Runtimes that compute float16 in float skip some of these roundings.
  if (IsHalf(dtype)) MarkInexact();
  return Push(dtype, array.shape, kernels::Cast{array.step});
}

Array PlanBuilder::Widen(const Array& array) { return Convert(array, ComputeType(array.dtype)); }

Array PlanBuilder::Map(kernels::MapCode op, std::initializer_list<Array> operands) {
  const DType dtype = ComputeType(operands.begin()->dtype);
  if (IsFloatingPoint(dtype) && !IsCorrectlyRounded(op)) Picks(op) ? MarkSignOfZero() : MarkInexact();
  Ints shape;
  for (const Array& operand : operands) shape = CommonShape(shape, operand.shape);
  kernels::Map map{.op = op};
  for (const Array& operand : operands) {
    map.operands.push_back(View::Of(Widen(operand).step, 0, BroadcastAxes(operand, shape)));
  }
  return Push(dtype, std::move(shape), std::move(map));
}

Array PlanBuilder::Reduce(kernels::MapCode op, const Array& array, const std::vector<bool>& is_reduced) {
  if (IsFloatingPoint(array.dtype)) Picks(op) ? MarkSignOfZero() : MarkInexact();
  // The primitive takes one run of axes, so the reduced ones move up to the last of them.
  size_t end = array.rank();
  while (end > 0 && !is_reduced[end - 1]) --end;
  Ints order(array.rank());
  for (size_t axis = 0; axis < order.size(); ++axis) order[axis] = static_cast<int64_t>(axis);
  const auto reduced =
      std::ranges::stable_partition(std::span(order).first(end), [&](int64_t axis) { return !is_reduced[axis]; });
  const size_t first = end - reduced.size();
  const Array moved = Widen(Transpose(array, order));

  Ints shape = moved.shape;
  shape.erase(shape.begin() + static_cast<ptrdiff_t>(first), shape.begin() + static_cast<ptrdiff_t>(end));
  const kernels::Slab slab{moved.step, moved.count(0, first), moved.count(first, end), moved.count(end, moved.rank())};
  return Push(moved.dtype, std::move(shape), kernels::Reduce{.op = op, .data = slab});
}

Array PlanBuilder::MatMul(const Array& a, const Array& b) {
  if (IsFloatingPoint(a.dtype)) MarkInexact();
  const Ints batch = CommonShape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const auto stacked = [&](int64_t rows, int64_t columns) {
    Ints shape = batch;
    shape.append_range(std::array{rows, columns});
    return shape;
  };
  const auto prepared = [&](const Array& operand) {
    const bool is_one_matrix = operand.count(0, operand.rank() - 2) == 1;
    return Widen(is_one_matrix ? operand : Broadcast(operand, stacked(operand.shape.end()[-2], operand.shape.back())));
  };
  const kernels::MatMul product{.a = prepared(a).step,
                                .b = prepared(b).step,
                                .batch = CountElements(batch).value_or(0),
                                .m = a.shape.end()[-2],
                                .k = a.shape.back(),
                                .n = b.shape.back()};
  return Push(ComputeType(a.dtype), stacked(product.m, product.n), product);
}

Array PlanBuilder::Strided(const Array& array, int64_t offset, std::span<const Axis> axes) {
  Ints shape;
  for (const Axis& axis : axes) shape.push_back(axis.size);
  if (!CountElements(shape)) return Push(array.dtype, std::move(shape), NothingToLoad());
  View view = View::Of(array.step, offset, axes);
  if (view.is_contiguous() && view.count() == array.count()) return array.Reshaped(std::move(shape));
  RequireWholeBytes(array);
  return Push(array.dtype, std::move(shape), kernels::Copy{std::move(view)});
}

Array PlanBuilder::Broadcast(const Array& array, const Ints& shape) {
  return Strided(array, 0, BroadcastAxes(array, shape));
}

Array PlanBuilder::Transpose(const Array& array, const Ints& permutation) {
  const Ints strides = array.strides();
  std::vector<Axis> axes;
  for (const int64_t axis : permutation) axes.push_back({.size = array.shape[axis], .stride = strides[axis]});
  return Strided(array, 0, axes);
}

Array PlanBuilder::Concat(std::span<const Array> parts, size_t axis) {
  if (parts.size() == 1) return parts.front();
  RequireWholeBytes(parts.front());
  Ints shape = parts.front().shape;
  shape[axis] = 0;
  kernels::Join join{.rows = parts.front().count(0, axis)};
  for (const Array& part : parts) {
    if (part.dtype != parts.front().dtype) Refuse(kUnsupportedForm);
    shape[axis] += part.shape[axis];
    join.parts.push_back(part.step);
  }
  return Push(parts.front().dtype, std::move(shape), std::move(join));
}

Array PlanBuilder::Gather(const Array& array, const Array& indices, size_t axis) {
  RequireWholeBytes(array);
  Ints shape = array.shape;
  shape.insert_range(shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis)), indices.shape);
  const kernels::Slab slab{array.step, array.count(0, axis), array.shape[axis], array.count(axis + 1, array.rank())};
  return Push(array.dtype, std::move(shape), kernels::Gather{.data = slab, .indices = Widen(indices).step});
}

Array PlanBuilder::Invert(const Array& indices, int64_t count) {
  return Push(DType::kInt32, {count}, kernels::Invert{Widen(indices).step});
}

Array PlanBuilder::Factor(const Array& matrices) {
  return Push(DType::kFloat, matrices.shape,
              kernels::Factor{.matrices = matrices.step, .batch = matrices.shape[0], .size = matrices.shape[1]});
}

Array PlanBuilder::Quantize(const Array& weights, const Array& importance, kernels::Quantize format) {
  format.weights = weights.step;
  format.importance = importance.step;
  format.rows = weights.shape[0];
  format.k = weights.shape[1];
  return Push(DType::kUint8, {format.rows, format.record_bytes()}, format);
}

Array PlanBuilder::Pack(const Array& codes) {
  return Push(DType::kUint8, {(codes.count() + 1) / 2}, kernels::Pack{codes.step});
}

void PlanBuilder::Refuse(const Refusal& refusal) {
  if (!refusal_) refusal_ = refusal;
}

const Bytes* PlanBuilder::LoadedBy(kernels::StepId step) const {
  const auto found = loaded_.find(step);
  return found == loaded_.end() ? nullptr : &found->second;
}

Array PlanBuilder::Push(DType dtype, Ints shape, decltype(kernels::Step::primitive) primitive) {
  const std::optional<int64_t> count = CountElements(shape);
  const ScalarCode type = StorageCode(dtype);
  kernels::Step step{.type = type,
                     .count = PackedSize(dtype, count.value_or(0)) / kernels::ByteWidth(type),
                     .primitive = std::move(primitive)};
  if (!count || !kernels::IsWellFormed(step, plan_.steps)) Refuse(kUnsupportedForm);
  plan_.steps.push_back(std::move(step));
  return {.step = plan_.steps.size() - 1, .dtype = dtype, .shape = std::move(shape)};
}

void PlanBuilder::RequireWholeBytes(const Array& array) {
  if (BitWidth(array.dtype) != 8 * kernels::ByteWidth(StorageCode(array.dtype))) Refuse(kUnsupportedType);
}

Ints PlanBuilder::CommonShape(const Ints& a, const Ints& b) {
  Ints shape = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const int64_t x = a[a.size() - back];
    const int64_t y = b[b.size() - back];
    if (x != y && x != 1 && y != 1) Refuse(kUnsupportedForm);
    shape[shape.size() - back] = x == 1 ? y : x;
  }
  return shape;
}

}  // namespace whittle::ops
