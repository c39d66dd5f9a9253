#include "core/ir/type.h"

#include <algorithm>

namespace whittle {

Type Type::OfTensor(DType dtype, std::optional<Shape> shape) {
  Type type;
  type.kind_ = Kind::kTensor;
  type.dtype_ = dtype;
  type.shape_ = std::move(shape);
  return type;
}

Type Type::OfSparseTensor(DType dtype, std::optional<Shape> shape) {
  Type type = OfTensor(dtype, std::move(shape));
  type.kind_ = Kind::kSparseTensor;
  return type;
}

Type Type::Holding(Kind kind, Type element) {
  Type type;
  type.kind_ = kind;
  type.element_ = std::make_shared<const Type>(std::move(element));
  return type;
}

Type Type::OfSequence(Type element) { return Holding(Kind::kSequence, std::move(element)); }
Type Type::OfOptional(Type element) { return Holding(Kind::kOptional, std::move(element)); }

Type Type::OfMap(DType key, Type value) {
  Type type = Holding(Kind::kMap, std::move(value));
  type.dtype_ = key;
  return type;
}

Type Type::OfOpaque(std::string name) {
  Type type;
  type.kind_ = Kind::kOpaque;
  type.opaque_name_ = std::make_shared<const std::string>(std::move(name));
  return type;
}

Type Type::Of(const Tensor& tensor) { return OfTensor(tensor.dtype(), ShapeOf(tensor.shape())); }

std::optional<Ints> Type::static_shape() const {
  if (!shape_) return std::nullopt;
  Ints sizes;
  for (const Dim& dim : *shape_) sizes.push_back(dim.number().value_or(-1));
  if (!CountElements(sizes)) return std::nullopt;
  return sizes;
}

const Type& Type::element() const {
  static const Type kUnknown;
  return element_ ? *element_ : kUnknown;
}

bool Type::is_complete() const {
  const bool needs_dtype = kind_ == Kind::kTensor || kind_ == Kind::kSparseTensor || kind_ == Kind::kMap;
  return kind_ != Kind::kUnknown && (!needs_dtype || dtype_ != DType::kUndefined) &&
         (!element_ || element_->is_complete());
}

Type Type::WithShape(std::optional<Shape> shape) const {
  Type type = *this;
  type.shape_ = std::move(shape);
  return type;
}

Type Type::WithoutShapes() const {
  Type type = WithShape(std::nullopt);
  if (element_) type.element_ = std::make_shared<const Type>(element_->WithoutShapes());
  return type;
}

std::string Type::ToString() const {
  const auto tensor = [&] { return NameOf(dtype_) + (shape_ ? whittle::ToString(*shape_) : ""); };
  switch (kind_) {
    case Kind::kTensor:
      return shape_ ? tensor() : "tensor(" + tensor() + ")";
    case Kind::kSparseTensor:
      return "sparse_tensor(" + tensor() + ")";
    case Kind::kSequence:
      return "seq(" + element_->ToString() + ")";
    case Kind::kOptional:
      return "optional(" + element_->ToString() + ")";
    case Kind::kMap:
      return "map(" + NameOf(dtype_) + "," + element_->ToString() + ")";
    case Kind::kOpaque:
      return "opaque(" + *opaque_name_ + ")";
    case Kind::kUnknown:
      break;
  }
  return "?";
}

bool Type::operator==(const Type& other) const {
  return kind_ == other.kind_ && dtype_ == other.dtype_ && shape_ == other.shape_ &&
         (!element_ || *element_ == other.element()) && (!opaque_name_ || *opaque_name_ == *other.opaque_name_);
}

bool AreCompatible(const Type& a, const Type& b) {
  if (a.kind() == Type::Kind::kUnknown || b.kind() == Type::Kind::kUnknown) return true;
  if (a.kind() != b.kind() || !AreCompatible(a.element(), b.element())) return false;
  if (a.dtype() != b.dtype() && a.dtype() != DType::kUndefined && b.dtype() != DType::kUndefined) return false;
  if (a.shape() == nullptr || b.shape() == nullptr) return true;
  return std::ranges::equal(*a.shape(), *b.shape(),
                            [](const Dim& x, const Dim& y) { return !ProvablyDifferent(x, y); });
}

Type EitherOf(const Type& a, const Type& b) {
  if (a.WithoutShapes() != b.WithoutShapes()) return {};
  if (a.shape() == nullptr || b.shape() == nullptr || a.shape()->size() != b.shape()->size()) return a.WithoutShapes();
  Shape shape = *a.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (!ProvablyEqual(shape[i], (*b.shape())[i])) shape[i] = Dim();
  }
  return a.WithShape(std::move(shape));
}

Type WithDtype(const Type& tensor, DType dtype) {
  return Type::OfTensor(dtype, tensor.shape() == nullptr ? std::nullopt : std::optional(*tensor.shape()));
}

Shape ShapeOf(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

std::string ToString(const Shape& shape) {
  std::string text;
  for (const Dim& dim : shape) text += (text.empty() ? "" : ",") + dim.ToString();
  return "[" + text + "]";
}

}  // namespace whittle
