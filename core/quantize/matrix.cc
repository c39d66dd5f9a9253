#include "core/quantize/matrix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/tensor/equality.h"
#include "core/tensor/magnitudes.h"

namespace whittle::quantize {
namespace {

int64_t StoredWidth(const Matrix& matrix) { return matrix.is_transposed ? matrix.rows : matrix.k; }

Result<> ReadFloats(const Tensor& tensor, int64_t first, std::span<float> values) {
  if (!IsHalf(tensor.dtype())) return tensor.bytes().ReadAt(4 * first, std::as_writable_bytes(values));
  std::vector<uint16_t> bits(values.size());
  WHITTLE_TRY(tensor.bytes().ReadAt(2 * first, std::as_writable_bytes(std::span(bits))));
  Widen(tensor.dtype(), bits, values.data());
  return {};
}

// Calls take(number, line) for each line of the matrix as it is stored.
template <class Take>
Result<> ForEachLine(const Matrix& matrix, const Take& take) {
  constexpr int64_t kBlockElements = int64_t{1} << 16;
  const int64_t width = StoredWidth(matrix);
  const int64_t lines = matrix.tensor.count() / width;
  const int64_t at_once = std::max<int64_t>(kBlockElements / width, 1);
  Floats block;
  for (int64_t first = 0; first < lines; first += at_once) {
    block.resize(std::min(at_once, lines - first) * width);
    WHITTLE_TRY(ReadFloats(matrix.tensor, first * width, block));
    for (int64_t line = 0; line * width < std::ssize(block); ++line)
      take(first + line, std::span(block).subspan(line * width, width));
  }
  return {};
}

// Magnitudes are ordered as their bits are, with NaN above all, and a maximum of integers becomes vector code.
int32_t MagnitudeBits(float value) { return std::bit_cast<int32_t>(std::abs(value)); }

double SumOfSquares(std::span<const float> values) {
  constexpr size_t kLanes = 8;
  std::array<double, kLanes> sums{};
  const size_t whole = values.size() / kLanes * kLanes;
  for (size_t at = 0; at < whole; at += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += double{values[at + lane]} * values[at + lane];
  }
  for (const double value : values.subspan(whole)) sums[0] += value * value;
  return std::ranges::fold_left(sums, 0.0, std::plus());
}

}  // namespace

Result<Profile> ProfileOf(const Matrix& matrix) {
  std::vector<double> squares(matrix.k);
  int32_t largest = 0;
  uint64_t fingerprint = 0;
  WHITTLE_TRY(ForEachLine(matrix, [&](int64_t number, std::span<const float> line) {
    int32_t own_largest = largest;
    uint64_t sum = 0;
    for (const float value : line) {
      own_largest = std::max(own_largest, MagnitudeBits(value));
      sum += std::bit_cast<uint32_t>(value);
    }
    largest = own_largest;
    fingerprint += sum;
    if (matrix.is_transposed) squares[number] = SumOfSquares(line);
    for (size_t i = 0; !matrix.is_transposed && i < line.size(); ++i) squares[i] += double{line[i]} * line[i];
  }));
  Profile profile{.largest = std::bit_cast<float>(largest), .fingerprint = fingerprint};
  for (const double sum : squares)
    profile.column_squares.push_back(static_cast<float>(sum / static_cast<double>(matrix.rows)));
  return profile;
}

Result<bool> AreEqual(const Matrix& a, const Matrix& b) {
  if (a.is_transposed != b.is_transposed) return IsTransposeOf(a.tensor, b.tensor);
  return HaveSameBytes(a.tensor.bytes(), b.tensor.bytes());
}

Result<Floats> RowPeaks(const Matrix& matrix, std::span<const float> column_factors, bool counts_pairs) {
  std::vector<int32_t> peaks(matrix.rows);
  const float share = counts_pairs ? 1 : 0;
  Floats previous(StoredWidth(matrix));
  const auto take_column = [&](int64_t column, std::span<float> line) {
    const float factor = column_factors[column];
    for (size_t row = 0; row < line.size(); ++row) {
      const float value = line[row] * factor;
      peaks[row] = std::max({peaks[row], MagnitudeBits(value), MagnitudeBits(value + share * previous[row])});
      previous[row] = value;
    }
  };
  const auto take_row = [&](int64_t row, std::span<float> line) {
    for (size_t i = 0; i < line.size(); ++i) line[i] *= column_factors[i];
    int32_t peak = MagnitudeBits(line[0]);
    for (size_t i = 1; i < line.size(); ++i)
      peak = std::max({peak, MagnitudeBits(line[i]), MagnitudeBits(line[i] + share * line[i - 1])});
    peaks[row] = peak;
  };
  WHITTLE_TRY(matrix.is_transposed ? ForEachLine(matrix, take_column) : ForEachLine(matrix, take_row));
  Floats magnitudes;
  for (const int32_t bits : peaks) magnitudes.push_back(std::bit_cast<float>(bits));
  return magnitudes;
}

}  // namespace whittle::quantize
