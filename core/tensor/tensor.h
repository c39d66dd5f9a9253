#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/tensor/bytes.h"
#include "core/tensor/dtype.h"

namespace whittle {

using Ints = std::vector<int64_t>;

// Tensors of at most this many elements are held in memory, where rules and shape rules can read them.
inline constexpr int64_t kSmallElements = 1024;

// The number of elements of a shape. Nothing if a size is negative, or if the sizes other than zero
// multiply past 2^56: below that, no stride or size in bits can overflow.
std::optional<int64_t> CountElements(std::span<const int64_t> shape);

// The bytes that `count` elements take, with types narrower than a byte packed.
int64_t PackedSize(DType dtype, int64_t count);

// How a tensor was stored in the input, so that export can store it alike.
struct Provenance {
  std::string extras;             // The TensorProto's fields that the IR does not model, serialized.
  bool extras_hold_data = false;  // The data is among them, in a form shorter than raw bytes.
  std::string data_file;          // Empty for a tensor inside the model's own file.
  Bytes source;  // Its range of that data file, even once it is in memory. Empty for a computed tensor.
};

// An immutable array. Copying one copies no data.
class Tensor {
 public:
  // `bytes` are in ONNX's raw form: little-endian and packed.
  Tensor(DType dtype, Ints shape, Bytes bytes);
  Tensor(Ints shape, std::vector<std::string> strings);

  // `dtype` is bool, or an integer type of whole bytes.
  static Tensor OfInts(DType dtype, Ints shape, std::span<const int64_t> values);
  static Tensor OfFloats(Ints shape, std::span<const float> values);
  static Tensor OfDouble(double value);
  // `dtype` is float16, float or double.
  static Tensor Filled(DType dtype, Ints shape, double value);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  int64_t count() const { return count_; }
  bool is_small() const { return count_ <= kSmallElements; }
  const Bytes& bytes() const { return bytes_; }
  std::span<const std::string> strings() const;
  // The size of the data, strings included.
  int64_t byte_size() const;

  const Provenance& provenance() const;
  void set_provenance(Provenance provenance);

  // The elements of a small tensor of bools or whole-byte integers, if all fit an int64.
  std::optional<Ints> AsInts() const;
  // The elements of a small tensor of float16, float or double.
  std::optional<std::vector<double>> AsDoubles() const;

 private:
  DType dtype_;
  Ints shape_;
  int64_t count_;
  Bytes bytes_;
  std::shared_ptr<const std::vector<std::string>> strings_;
  std::shared_ptr<const Provenance> provenance_;
};

struct SparseTensor {
  Tensor values;
  Tensor indices;
  Ints shape;
  std::string extras;
};

}  // namespace whittle
