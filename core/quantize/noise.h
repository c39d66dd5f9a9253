// Estimates of what rounding adds to a product, as mean squares. Empty factors stand for ones.
#pragma once

#include <span>

#include "core/quantize/forms.h"
#include "core/quantize/inputs.h"

namespace whittle::quantize {

inline float FactorAt(std::span<const float> factors, int64_t channel) {
  return factors.empty() ? 1 : factors[channel];
}

// Of an element's rounding error, over that of the weights around it.
double RelativeNoise(Form form);

// In one element of a product, for each unit of the weights' relative noise, and of the input's noise.
double NoiseWith(std::span<const float> factors, std::span<const float> input_squares,
                 std::span<const float> weight_squares, int64_t block);
double SumWith(std::span<const float> factors, std::span<const float> weight_squares);

// What rounding a weight adds to one element of its product.
double WeightNoise(const Weight& weight, Form form, const Scheme& scheme, const InputGroup& group);
// The same for rounding the group's values, as kDynamic8 does.
double InputNoise(const Weight& weight, const InputGroup& group);

}  // namespace whittle::quantize
