#include "core/tensor/tensor.h"

#include <bit>
#include <cstring>

namespace whittle {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor bytes are used as they are stored");

int64_t CheckedCount(const Ints& shape) {
  const int64_t count = CountElements(shape).value_or(-1);
  WHITTLE_CHECK(count >= 0);
  return count;
}

template <class T>
Bytes BytesOf(std::span<const T> values) {
  return Bytes(std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes()));
}

template <class T>
std::vector<double> Widened(std::string_view bytes) {
  std::vector<double> values;
  for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    T value{};
    std::memcpy(&value, &bytes[at], sizeof(T));
    values.push_back(static_cast<double>(value));
  }
  return values;
}

}  // namespace

std::optional<int64_t> CountElements(std::span<const int64_t> shape) {
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t product = 1;
  bool is_empty = false;
  for (const int64_t size : shape) {
    if (size < 0 || size > kLimit / product) return std::nullopt;
    is_empty |= size == 0;
    product *= size == 0 ? 1 : size;
  }
  return is_empty ? 0 : product;
}

int64_t PackedSize(DType dtype, int64_t count) {
  const int bits = BitWidth(dtype);
  return bits >= 8 ? count * (bits / 8) : (count * bits + 7) / 8;
}

Tensor::Tensor(DType dtype, Ints shape, Bytes bytes)
    : dtype_(dtype), shape_(std::move(shape)), count_(CheckedCount(shape_)), bytes_(std::move(bytes)) {
  const bool has_known_layout = BitWidth(dtype_) > 0;
  WHITTLE_CHECK(!has_known_layout || bytes_.size() == PackedSize(dtype_, count_));
  WHITTLE_CHECK(!has_known_layout || !is_small() || bytes_.file() == nullptr);
}

Tensor::Tensor(Ints shape, std::vector<std::string> strings)
    : dtype_(DType::kString),
      shape_(std::move(shape)),
      count_(CheckedCount(shape_)),
      strings_(std::make_shared<const std::vector<std::string>>(std::move(strings))) {
  WHITTLE_CHECK(std::ssize(*strings_) == count_);
}

Tensor Tensor::OfInts(DType dtype, Ints shape, std::span<const int64_t> values) {
  std::string bytes;
  for (const int64_t& value : values) bytes.append(reinterpret_cast<const char*>(&value), BitWidth(dtype) / 8);
  return {dtype, std::move(shape), Bytes(std::move(bytes))};
}

Tensor Tensor::OfFloats(Ints shape, std::span<const float> values) {
  return {DType::kFloat, std::move(shape), BytesOf(values)};
}

Tensor Tensor::OfDouble(double value) { return {DType::kDouble, {}, BytesOf(std::span<const double>(&value, 1))}; }

Tensor Tensor::Filled(DType dtype, Ints shape, double value) {
  const auto fill = [&]<class T>(T element) { return BytesOf<T>(std::vector<T>(CheckedCount(shape), element)); };
  Bytes bytes = dtype == DType::kFloat16 ? fill(static_cast<_Float16>(value))
                : dtype == DType::kFloat ? fill(static_cast<float>(value))
                                         : fill(value);
  return {dtype, std::move(shape), std::move(bytes)};
}

std::span<const std::string> Tensor::strings() const {
  return strings_ ? std::span(*strings_) : std::span<const std::string>();
}

int64_t Tensor::byte_size() const {
  int64_t size = bytes_.size();
  for (const std::string& text : strings()) size += std::ssize(text);
  return size;
}

const Provenance& Tensor::provenance() const {
  static const Provenance kNone;
  return provenance_ ? *provenance_ : kNone;
}

void Tensor::set_provenance(Provenance provenance) {
  provenance_ = std::make_shared<const Provenance>(std::move(provenance));
}

std::optional<Ints> Tensor::AsInts() const {
  const int bits = BitWidth(dtype_);
  if (!is_small() || bits < 8 || (!IsInteger(dtype_) && dtype_ != DType::kBool)) return std::nullopt;
  Ints values(count_);
  for (size_t i = 0; i < values.size(); ++i) {
    std::memcpy(&values[i], &bytes_.view()[i * bits / 8], bits / 8);
    if (IsSignedInteger(dtype_)) values[i] = values[i] << (64 - bits) >> (64 - bits);
    if (dtype_ == DType::kBool) values[i] = values[i] != 0 ? 1 : 0;
    if (dtype_ == DType::kUint64 && values[i] < 0) return std::nullopt;
  }
  return values;
}

std::optional<std::vector<double>> Tensor::AsDoubles() const {
  if (is_small() && dtype_ == DType::kFloat16) return Widened<_Float16>(bytes_.view());
  if (is_small() && dtype_ == DType::kFloat) return Widened<float>(bytes_.view());
  if (is_small() && dtype_ == DType::kDouble) return Widened<double>(bytes_.view());
  return std::nullopt;
}

}  // namespace whittle
