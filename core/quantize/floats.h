// Vectors with one number for each channel or row.
#pragma once

#include <algorithm>
#include <functional>
#include <ranges>
#include <span>
#include <vector>

namespace whittle::quantize {

using Floats = std::vector<float>;

// Sums of squares stay finite below that.
inline constexpr float kMaxMagnitude = 1e12F;

inline float MedianOf(Floats values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

inline double MeanOf(std::span<const float> values) {
  return std::ranges::fold_left(values, 0.0, std::plus()) / static_cast<double>(values.size());
}

inline Floats Inverses(std::span<const float> factors) {
  return {std::from_range, std::views::transform(factors, [](float factor) { return 1 / factor; })};
}

}  // namespace whittle::quantize
