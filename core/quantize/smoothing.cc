#include "core/quantize/smoothing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <ranges>

#include "core/ops/op_def.h"
#include "core/quantize/noise.h"
#include "core/tensor/magnitudes.h"

namespace whittle::quantize {
namespace {

// Each weight counts alike, whatever its own scale.
Floats PooledColumnSquares(std::span<const Weight> weights, const InputGroup& group) {
  Floats pooled(group.k);
  for (const size_t number : group.weights) {
    const Floats& squares = weights[number].profile.column_squares;
    const double mean = MeanOf(squares);
    for (int64_t i = 0; mean > 0 && i < group.k; ++i) pooled[i] += static_cast<float>(squares[i] / mean);
  }
  return pooled;
}

// A channel that was quiet in the samples may not be so on other inputs, so none counts as much smaller than is
// typical.
Floats Floored(Floats squares, double share_of_median) {
  const auto floor = static_cast<float>(share_of_median * std::max<double>(MedianOf(squares), 1e-2 * MeanOf(squares)));
  for (float& square : squares) square += std::max(floor, 1e-30F);
  return squares;
}

// (input / weight) to the power of `eighths` / 8, with a median of 1. Roots give the same bits on every machine.
Floats FactorsFor(const Floats& input_squares, const Floats& weight_squares, int eighths) {
  // A channel that is made larger could be one whose huge values the samples have missed.
  constexpr float kMinFactor = 0.75F;
  constexpr float kMaxFactor = 256;
  Floats factors;
  for (const auto [input, weight] : std::views::zip(input_squares, weight_squares)) {
    const double root = std::sqrt(std::sqrt(std::sqrt(std::sqrt(double{input} / weight))));
    factors.push_back(
        static_cast<float>(std::ranges::fold_left(std::views::repeat(root, eighths), 1.0, std::multiplies())));
  }
  const float median = MedianOf(factors);
  for (float& factor : factors) factor = std::clamp(factor / median, kMinFactor, kMaxFactor);
  return factors;
}

// The greatest distances from zero, upwards and downwards.
struct Reach {
  float magnitude() const { return std::max(up, down); }

  float up = 0;
  float down = 0;
};

Reach ReachOf(std::span<const float> row, std::span<const float> inverses) {
  // A positive float is ordered as its bits are, and a maximum of integers becomes vector code.
  int32_t up = 0;
  int32_t down = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    up = std::max(up, std::bit_cast<int32_t>(row[i] * inverses[i]));
    down = std::max(down, std::bit_cast<int32_t>(-row[i] * inverses[i]));
  }
  return {.up = std::bit_cast<float>(up), .down = std::bit_cast<float>(down)};
}

struct RoundingNoise {
  double of_tensor = 0;
  double by_row = 0;
};

// DynamicQuantizeLinear spreads 255 steps over all that one run gives it.
RoundingNoise RoundingNoiseWith(std::span<const float> factors, const Rows& rows, const InputGroup& group) {
  constexpr double kNoiseOfUnitRange = 1.0 / (255 * 255 * 12);
  Floats inverses;
  for (int64_t i = 0; i < rows.k; ++i) inverses.push_back(1 / FactorAt(factors, i));
  Reach widest;
  Reach of_scaled_rows;
  double row_squares = 0;
  for (int64_t row = 0; row < rows.count; ++row) {
    const Reach own = ReachOf(rows[row], inverses);
    widest = {std::max(widest.up, own.up), std::max(widest.down, own.down)};
    of_scaled_rows = {std::max(of_scaled_rows.up, own.up / own.magnitude()),
                      std::max(of_scaled_rows.down, own.down / own.magnitude())};
    const double weighted = double{own.magnitude()} * group.row_weights[row];
    row_squares += weighted * weighted / static_cast<double>(rows.count);
  }
  const auto noise = [](Reach reach) { return kNoiseOfUnitRange * (reach.up + reach.down) * (reach.up + reach.down); };
  return {.of_tensor = noise(widest), .by_row = noise(of_scaled_rows) * row_squares};
}

Floats PeakSquares(const Rows& rows, std::span<const float> row_weights) {
  Floats peaks(rows.k);
  for (int64_t row = 0; row < rows.count; ++row) {
    const std::span values = rows[row];
    const float weight = FactorAt(row_weights, row);
    for (int64_t i = 0; i < rows.k; ++i) peaks[i] = std::max(peaks[i], (values[i] * weight) * (values[i] * weight));
  }
  return peaks;
}

// A normalization bounds each row, and attention averages such rows. Behind an activation function a few rows can be a
// thousand times larger than the rest, and made-up inputs often miss them.
bool FollowsActivation(const Value& value) {
  const Node* node = value.producer();
  if (node == nullptr) return false;
  const bool is_affine =
      (node->op() == Op::kMul || node->op() == Op::kAdd) && std::ranges::any_of(node->inputs(), &Value::is_constant);
  if (is_affine) return FollowsActivation(*node->input(node->input(0)->is_constant() ? 1 : 0));
  if (ops::MovesData(*node) || node->op() == Op::kCast) return FollowsActivation(*node->input(0));
  const auto is_per_row = [](const Value* operand) {
    return operand != nullptr && operand->shape() != nullptr && !operand->shape()->empty() &&
           operand->shape()->back().Is(1);
  };
  return !ops::IsProduct(*node) && !node->op_type().contains("Normalization") &&
         std::ranges::none_of(node->inputs(), is_per_row);
}

void SmoothForBlocks(const Floats& weight_squares, int64_t block, double needed_gain, InputGroup& group) {
  const Floats inputs = Floored(group.squares, 0.5);
  const Floats columns = Floored(weight_squares, 0.3);
  double least = NoiseWith({}, inputs, weight_squares, block) / needed_gain;
  for (int eighths = 1; eighths <= 4; ++eighths) {
    Floats factors = FactorsFor(inputs, columns, eighths);
    const double noise = NoiseWith(factors, inputs, weight_squares, block);
    if (noise >= least) continue;
    least = noise;
    group.factors = std::move(factors);
  }
}

void SmoothForIntegers(const Rows& rows, const Floats& weight_squares, double needed_gain, InputGroup& group) {
  // It takes four more passes over the values, and a fifth of the product's time.
  constexpr double kGainForRowScales = 3;
  const bool needs_row_scales = !group.has_real_samples && FollowsActivation(*group.readers.front()->input(0));
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](const Floats& factors, double price) {
    const RoundingNoise rounding = RoundingNoiseWith(factors, rows, group);
    const double of_weights =
        RelativeNoise(Form::kDynamic8) * NoiseWith(factors, group.squares, weight_squares, rows.k);
    for (const bool scales_rows : {false, true}) {
      if (needs_row_scales && !scales_rows) continue;
      const double noise = scales_rows ? rounding.by_row : rounding.of_tensor;
      const double cost =
          (of_weights + noise * SumWith(factors, weight_squares)) * price * (scales_rows ? kGainForRowScales : 1);
      if (cost >= least) continue;
      least = cost;
      group.factors = factors;
      group.scales_rows = scales_rows;
      group.rounding_noise = noise;
    }
  };
  consider({}, 1);
  const Floats columns = Floored(weight_squares, 0.3);
  for (const std::span<const float> row_weights :
       {std::span<const float>(), std::span<const float>(group.row_weights)}) {
    const Floats peaks = Floored(PeakSquares(rows, row_weights), 1);
    for (const int eighths : {3, 5, 7}) consider(FactorsFor(peaks, columns, eighths), needed_gain);
    if (std::ranges::min(group.row_weights) == 1) break;
  }
}

// A table's rows would lose what its product gains. And 16 bits have no room for the factors.
bool MaySmooth(const Weight& weight, const Scheme& scheme) {
  const bool computes_in_halves =
      std::ranges::any_of(weight.sites, [](const Site& site) { return IsHalf(site.operand().dtype()); });
  return scheme.type == WeightType::kInt8 || (!weight.Has(Site::Role::kLookup) && !computes_in_halves);
}

}  // namespace

void Smooth(const Rows& rows, std::span<const Weight> weights, const Scheme& scheme, bool is_free, InputGroup& group) {
  if (!std::ranges::all_of(group.weights, [&](size_t number) { return MaySmooth(weights[number], scheme); })) return;
  const Floats weight_squares = PooledColumnSquares(weights, group);
  // By how much the noise must fall. A Mul of its own costs more beside the faster product.
  if (scheme.type == WeightType::kInt8) return SmoothForIntegers(rows, weight_squares, is_free ? 1.25 : 2, group);
  SmoothForBlocks(weight_squares, scheme.block, is_free ? 1.03 : 1.15, group);
}

}  // namespace whittle::quantize
