#include <vector>

#include "kernels/cpu/formulas.h"
#include "kernels/cpu/loops.h"

namespace whittle::kernels::cpu {
namespace {

// Two vectors of AVX-512, so that one's sum need not wait for the other's.
constexpr int kLanes = 32;
using Wide = QuantizationFormulas<kLanes>;

// Enough sums side by side to keep the multipliers busy.
constexpr int64_t kColumnsAtOnce = 64;

// Adds the earlier rows of `factor`, each times its share, to the columns of a row from `first` on.
CLONED void AddEarlierRows(const float* shares, int64_t rows, const float* factor, int64_t size, int64_t first,
                           float* __restrict sums) {
  int64_t end = size;
  for (; end - kColumnsAtOnce >= 0 && end > first; end -= kColumnsAtOnce) {
    const int64_t start = end - kColumnsAtOnce;
    float part[kColumnsAtOnce];
    std::copy_n(sums + start, kColumnsAtOnce, part);
    for (int64_t p = 0; p < rows; ++p) {
      for (int64_t i = 0; i < kColumnsAtOnce; ++i) part[i] = fma(shares[p], factor[p * size + start + i], part[i]);
    }
    std::copy_n(part, kColumnsAtOnce, sums + start);
  }
  for (int64_t p = 0; first < end && p < rows; ++p) {
    for (int64_t i = first; i < end; ++i) sums[i] = fma(shares[p], factor[p * size + i], sums[i]);
  }
}

}  // namespace

void FactorMatrix(const float* matrix, int64_t size, float* factor) {
  std::vector<float> shares(size);
  std::vector<float> pivots(size);
  for (int64_t row = 0; row < size; ++row) {
    for (int64_t p = 0; p < row; ++p) shares[p] = -(factor[p * size + row] * pivots[p]);
    float* out = factor + row * size;
    std::copy_n(matrix + row * size, size, out);
    AddEarlierRows(shares.data(), row, factor, size, row, out);
    const float pivot = Wide::AtLeast(out[row], Wide::LeastPivot(matrix[row * size + row]));
    std::fill_n(out, row, 0.0F);
    for (int64_t column = row + 1; column < size; ++column) out[column] /= pivot;
    out[row] = pivots[row] = pivot;
  }
}

CLONED static void QuantizeBand(const Wide::Format& format, int64_t span, int rows, const float* weights,
                                const float* importance, U8* records) {
  Wide::QuantizeSpan(format, span, rows, weights, importance, records);
}

void QuantizeRows(const Quantize& rows, const float* weights, const float* importance, std::byte* records) {
  const Wide::Format format = Wide::FormatOf(rows);
  const auto run = [&](int64_t row, int64_t span) {
    QuantizeBand(format, span, static_cast<int>(std::min<int64_t>(kLanes, rows.rows - row)), weights + row * rows.k,
                 importance, As<U8>(records) + row * format.record_bytes);
  };
  // A factor is larger than a band of rows, so it is what should stay in the cache.
  const int64_t bands = (rows.rows + kLanes - 1) / kLanes;
  for (int64_t i = 0; i < bands * rows.spans(); ++i)
    rows.span > 0 ? run(i % bands * kLanes, i / bands) : run(i / rows.spans() * kLanes, i % rows.spans());
}

CLONED static void PackPairs(const U8* codes, int64_t pairs, U8* __restrict out) {
  for (int64_t i = 0; i < pairs; ++i) out[i] = static_cast<U8>((codes[2 * i] & 15) | codes[2 * i + 1] << 4);
}

void PackCodes(const std::byte* codes, int64_t count, std::byte* out) {
  PackPairs(As<U8>(codes), count / 2, As<U8>(out));
  if (count % 2 == 1) out[count / 2] = codes[count - 1] & std::byte{15};
}

}  // namespace whittle::kernels::cpu
