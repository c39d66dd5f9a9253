// The range of many floats, and their way through a narrower type.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "core/tensor/tensor.h"

namespace whittle {

struct Magnitudes {
  void Add(std::span<const float> values);
  double mean() const { return count == 0 ? 0 : sum / static_cast<double>(count); }

  int64_t count = 0;
  // Of the finite ones. The smallest is not zero, and is infinite if there is none.
  float largest = 0;
  float smallest = std::numeric_limits<float>::infinity();
  double sum = 0;
  bool has_nan = false;
};

// For a tensor of float, which is read in blocks.
Result<Magnitudes> MagnitudesOf(const Tensor& tensor);

inline bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBfloat16; }

// For float16 and bfloat16.
double LargestFinite(DType half);
double SmallestNormal(DType half);

// Rounds each float to the nearest number of a 16-bit type, as a Cast there and back does.
void RoundThrough(DType half, std::span<const float> values, float* rounded);
// Rounds each float to the nearest of 127 even steps up to the largest magnitude among them.
void RoundThroughInt8(std::span<const float> values, float* rounded);
void Widen(DType half, std::span<const uint16_t> bits, float* values);

}  // namespace whittle
