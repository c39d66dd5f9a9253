#include "core/tensor/magnitudes.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/formulas.h"

namespace whittle {
namespace {

using kernels::cpu::as_float, kernels::cpu::as_uint, kernels::cpu::Conversions;

constexpr uint32_t kMagnitudeBits = 0x7FFFFFFF;
constexpr uint32_t kInfinityBits = 0x7F800000;

// Magnitudes order as their bits do, and a loop on integers becomes vector code.
struct BitRange {
  uint32_t largest = 0;
  uint32_t largest_finite = 0;
  uint32_t below_smallest = ~0U;  // Less one, so that a zero wraps around and never wins.
};

CLONED BitRange RangeOf(std::span<const float> values) {
  BitRange range;
  for (const float value : values) {
    const uint32_t bits = as_uint(value) & kMagnitudeBits;
    range.largest = std::max(range.largest, bits);
    range.largest_finite = std::max(range.largest_finite, bits & (bits < kInfinityBits ? ~0U : 0U));
    range.below_smallest = std::min(range.below_smallest, bits - 1);
  }
  return range;
}

// Floats cannot be summed as vectors without reordering, so the sum is estimated from a sample.
double EstimateSum(std::span<const float> values) {
  constexpr size_t kSamples = 61;
  double sum = 0;
  double samples = 0;
  for (size_t i = 0; i < values.size(); i += (values.size() / kSamples) | 1U, ++samples)
    sum += std::isfinite(values[i]) ? std::abs(values[i]) : 0;
  return samples == 0 ? 0 : sum * static_cast<double>(values.size()) / samples;
}

float BfloatToFloat(uint16_t bits) { return as_float(uint32_t{bits} << 16U); }

CLONED void RoundThroughFloat16(std::span<const float> values, float* __restrict rounded) {
  for (size_t i = 0; i < values.size(); ++i) rounded[i] = Conversions::HalfToFloat(Conversions::FloatToHalf(values[i]));
}

CLONED void RoundThroughBfloat16(std::span<const float> values, float* __restrict rounded) {
  for (size_t i = 0; i < values.size(); ++i) rounded[i] = BfloatToFloat(Conversions::FloatToBfloat(values[i]));
}

CLONED void WidenFloat16(std::span<const uint16_t> bits, float* __restrict values) {
  for (size_t i = 0; i < bits.size(); ++i) values[i] = Conversions::HalfToFloat(bits[i]);
}

}  // namespace

void Magnitudes::Add(std::span<const float> values) {
  const BitRange range = RangeOf(values);
  count += std::ssize(values);
  largest = std::max(largest, as_float(range.largest_finite));
  if (range.below_smallest < kInfinityBits) smallest = std::min(smallest, as_float(range.below_smallest + 1));
  sum += EstimateSum(values);
  has_nan |= range.largest > kInfinityBits;
}

Result<Magnitudes> MagnitudesOf(const Tensor& tensor) {
  constexpr int64_t kBlock = int64_t{1} << 16;
  Magnitudes magnitudes;
  std::vector<float> block;
  for (int64_t done = 0; done < tensor.count(); done += kBlock) {
    block.resize(std::min(kBlock, tensor.count() - done));
    WHITTLE_TRY(tensor.bytes().ReadAt(done * int64_t{sizeof(float)}, std::as_writable_bytes(std::span(block))));
    magnitudes.Add(block);
  }
  return magnitudes;
}

double LargestFinite(DType half) { return half == DType::kFloat16 ? 65504 : 0x1.FEp127; }

double SmallestNormal(DType half) { return half == DType::kFloat16 ? 0x1p-14 : 0x1p-126; }

void RoundThrough(DType half, std::span<const float> values, float* rounded) {
  half == DType::kFloat16 ? RoundThroughFloat16(values, rounded) : RoundThroughBfloat16(values, rounded);
}

void RoundThroughInt8(std::span<const float> values, float* rounded) {
  // Adding it leaves no place for a fraction.
  constexpr float kWhole = 0x1.8p23F;
  uint32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<uint32_t>(std::abs(value)));
  const float step = std::max(std::bit_cast<float>(largest) / 127, std::numeric_limits<float>::min());
  for (size_t i = 0; i < values.size(); ++i) rounded[i] = ((values[i] / step + kWhole) - kWhole) * step;
}

void Widen(DType half, std::span<const uint16_t> bits, float* values) {
  if (half == DType::kFloat16) return WidenFloat16(bits, values);
  std::ranges::transform(bits, values, BfloatToFloat);
}

}  // namespace whittle
