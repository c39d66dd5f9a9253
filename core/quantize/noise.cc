#include "core/quantize/noise.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace whittle::quantize {

// As measured on trained weights. A bit more divides the noise by four, and longer blocks give some of that back.
double RelativeNoise(Form form) {
  switch (form) {
    case Form::kBlocks4:
      return 6e-3;
    case Form::kBlocks8:
      return 5e-5;
    case Form::kDynamic8:
      return 1.6e-4;
    case Form::kDequantized8:
    case Form::kStored8:
      return 1e-4;
    case Form::kFloat:
      return 0;
  }
  std::unreachable();
}

// A scale serves `block` columns, and the largest of them set it. A mean of fourth powers stands for that.
double NoiseWith(std::span<const float> factors, std::span<const float> input_squares,
                 std::span<const float> weight_squares, int64_t block) {
  const int64_t k = std::ssize(input_squares);
  double noise = 0;
  for (int64_t first = 0; first < k; first += block) {
    const int64_t count = std::min(block, k - first);
    double inputs = 0;
    double fourths = 0;
    for (int64_t i = first; i < first + count; ++i) {
      const double square = double{FactorAt(factors, i)} * FactorAt(factors, i);
      inputs += input_squares[i] / square;
      fourths += (weight_squares[i] * square) * (weight_squares[i] * square);
    }
    noise += inputs * std::sqrt(fourths / static_cast<double>(count));
  }
  return noise;
}

double SumWith(std::span<const float> factors, std::span<const float> weight_squares) {
  double sum = 0;
  for (int64_t i = 0; i < std::ssize(weight_squares); ++i)
    sum += double{weight_squares[i]} * FactorAt(factors, i) * FactorAt(factors, i);
  return sum;
}

double WeightNoise(const Weight& weight, Form form, const Scheme& scheme, const InputGroup& group) {
  const int64_t block = HasBlocks(form) ? BlockOf(weight, form, scheme) : group.k;
  return RelativeNoise(form) * NoiseWith(group.factors, group.squares, weight.profile.column_squares, block);
}

double InputNoise(const Weight& weight, const InputGroup& group) {
  return group.rounding_noise * SumWith(group.factors, weight.profile.column_squares);
}

}  // namespace whittle::quantize
