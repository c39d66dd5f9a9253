#include "core/tensor/numbers.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "core/base/error.h"

namespace whittle {
namespace {

// False if the type holds no numbers.
template <class Body>
bool WithType(DType dtype, const Body& body) {
  const auto as = [&]<class T>(DType own, T zero) { return dtype == own && (body(zero), true); };
  return as(DType::kFloat, float{}) || as(DType::kFloat16, _Float16{}) || as(DType::kDouble, double{}) ||
         as(DType::kInt64, int64_t{}) || as(DType::kInt32, int32_t{}) || as(DType::kInt16, int16_t{}) ||
         as(DType::kInt8, int8_t{}) || as(DType::kUint64, uint64_t{}) || as(DType::kUint32, uint32_t{}) ||
         as(DType::kUint16, uint16_t{}) || as(DType::kUint8, uint8_t{}) || as(DType::kBool, uint8_t{});
}

template <class Bits>
void JitterBits(std::string& bytes, Bits low_bits, Bits round_bits, Bits exponent_bits) {
  std::minstd_rand random(bytes.size());
  for (size_t at = 0; at + sizeof(Bits) <= bytes.size(); at += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, &bytes[at], sizeof(bits));
    if ((bits & round_bits) == 0 || (bits & exponent_bits) == exponent_bits) continue;
    bits ^= static_cast<Bits>(random() >> 8) & low_bits;
    std::memcpy(&bytes[at], &bits, sizeof(bits));
  }
}

}  // namespace

bool HoldsNumbers(DType dtype) {
  return WithType(dtype, [](auto /*zero*/) {});
}

Number NumberAt(const Tensor& tensor, int64_t index) {
  Number number = 0;
  WithType(tensor.dtype(), [&](auto element) {
    std::memcpy(&element, tensor.bytes().view().data() + index * sizeof(element), sizeof(element));
    number = static_cast<Number>(element);
  });
  return number;
}

bool Fits(Number value, DType dtype) {
  if (IsFloatingPoint(dtype)) return true;
  const int bits = dtype == DType::kBool ? 1 : BitWidth(dtype) - (IsSignedInteger(dtype) ? 1 : 0);
  const Number limit = std::ldexp(Number{1}, bits);
  return value == std::floor(value) && value < limit && value >= (IsSignedInteger(dtype) ? -limit : 0);
}

Tensor MakeTensor(DType dtype, const Ints& shape, const std::function<Number(int64_t index)>& value_at) {
  const int64_t count = CountElements(shape).value_or(0);
  std::string bytes(PackedSize(dtype, count), '\0');
  const bool holds_numbers = WithType(dtype, [&]<class T>(T /*zero*/) {
    for (int64_t i = 0; i < count; ++i) {
      const auto element = static_cast<T>(value_at(i));
      std::memcpy(&bytes[i * sizeof(T)], &element, sizeof(T));
    }
  });
  WHITTLE_CHECK(holds_numbers);
  return {dtype, shape, Bytes(std::move(bytes))};
}

Tensor NarrowToBfloat16(const Tensor& floats) {
  std::string bytes(2 * floats.count(), '\0');
  for (int64_t i = 0; i < floats.count(); ++i) {
    const auto value = static_cast<float>(NumberAt(floats, i));
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint16_t upper = std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    std::memcpy(&bytes[2 * i], &upper, 2);
  }
  return {DType::kBfloat16, floats.shape(), Bytes(std::move(bytes))};
}

void Jitter(DType dtype, std::string& bytes) {
  if (dtype == DType::kFloat16) JitterBits<uint16_t>(bytes, 0x1, 0xf, 0x7c00);
  if (dtype == DType::kFloat) JitterBits<uint32_t>(bytes, 0x7, 0xff, 0x7f80'0000);
  if (dtype == DType::kDouble) JitterBits<uint64_t>(bytes, 0x7, 0xff, 0x7ff0'0000'0000'0000);
}

}  // namespace whittle
