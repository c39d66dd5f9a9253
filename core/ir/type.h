#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/sym/dim.h"
#include "core/tensor/tensor.h"

namespace whittle {

// What is known of a value's type. Any part may be unknown: the kind, the element type, the rank, a size.
class Type {
 public:
  enum class Kind : uint8_t { kUnknown, kTensor, kSparseTensor, kSequence, kOptional, kMap, kOpaque };

  Type() = default;
  static Type OfTensor(DType dtype, std::optional<Shape> shape = std::nullopt);
  static Type OfSparseTensor(DType dtype, std::optional<Shape> shape);
  static Type OfSequence(Type element);
  static Type OfOptional(Type element);
  static Type OfMap(DType key, Type value);
  static Type OfOpaque(std::string name);
  static Type Of(const Tensor& tensor);

  Kind kind() const { return kind_; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }
  // A tensor's element type, or a map's key type.
  DType dtype() const { return dtype_; }
  // Null if the rank is unknown.
  const Shape* shape() const { return shape_ ? &*shape_ : nullptr; }
  // The shape, if all of it is numbers that CountElements accepts.
  std::optional<Ints> static_shape() const;
  // What a sequence or an optional holds, or a map's values. Unknown for the other kinds.
  const Type& element() const;

  // For the opaque kind only, as in "domain,name".
  const std::string& opaque_name() const { return *opaque_name_; }

  // True if nothing but shapes is unknown.
  bool is_complete() const;
  Type WithShape(std::optional<Shape> shape) const;
  // At every depth.
  Type WithoutShapes() const;

  // As in "float[N,3]" and "seq(tensor(int32))". A tensor of unknown rank has the second form.
  std::string ToString() const;
  bool operator==(const Type& other) const;

 private:
  static Type Holding(Kind kind, Type element);

  Kind kind_ = Kind::kUnknown;
  DType dtype_ = DType::kUndefined;
  std::optional<Shape> shape_;
  std::shared_ptr<const Type> element_;
  std::shared_ptr<const std::string> opaque_name_;
};

// False if no value can have both types.
bool AreCompatible(const Type& a, const Type& b);

// What is known of a value that has one of the two types.
Type EitherOf(const Type& a, const Type& b);

// A tensor of the same shape.
Type WithDtype(const Type& tensor, DType dtype);

Shape ShapeOf(const Ints& sizes);
std::string ToString(const Shape& shape);

}  // namespace whittle
