#include "core/tensor/equality.h"

#include <algorithm>
#include <span>
#include <vector>

namespace whittle {
namespace {

// A band of the tall one's rows is read in one piece, and the same columns of the wide one line by line.
template <class Bits>
Result<bool> CompareBands(const Tensor& tall, const Tensor& wide) {
  constexpr int64_t kBandBytes = int64_t{2} << 20;
  constexpr int64_t kWidth = sizeof(Bits);
  const int64_t rows = tall.shape()[0];
  const int64_t columns = tall.shape()[1];
  const int64_t band_rows = std::max<int64_t>(kBandBytes / kWidth / columns, 64);
  std::vector<Bits> band;
  std::vector<Bits> line;
  for (int64_t first = 0; first < rows; first += band_rows) {
    line.resize(std::min(band_rows, rows - first));
    band.resize(line.size() * columns);
    WHITTLE_TRY(tall.bytes().ReadAt(kWidth * first * columns, std::as_writable_bytes(std::span(band))));
    for (int64_t column = 0; column < columns; ++column) {
      WHITTLE_TRY(wide.bytes().ReadAt(kWidth * (column * rows + first), std::as_writable_bytes(std::span(line))));
      Bits differences = 0;
      for (size_t row = 0; row < line.size(); ++row) differences |= line[row] ^ band[row * columns + column];
      if (differences != 0) return false;
    }
  }
  return true;
}

}  // namespace

Result<bool> HaveSameBytes(const Bytes& a, const Bytes& b) {
  constexpr int64_t kBlockBytes = 1 << 16;
  if (a.file() != nullptr && a.file() == b.file() && a.offset() == b.offset()) return true;
  std::vector<std::byte> x;
  std::vector<std::byte> y;
  for (int64_t offset = 0; offset < a.size() && x == y; offset += kBlockBytes) {
    x.resize(std::min(kBlockBytes, a.size() - offset));
    y.resize(x.size());
    WHITTLE_TRY(a.ReadAt(offset, x));
    WHITTLE_TRY(b.ReadAt(offset, y));
  }
  return x == y;
}

Result<bool> IsTransposeOf(const Tensor& a, const Tensor& b) {
  if (a.shape()[0] < a.shape()[1]) return IsTransposeOf(b, a);
  return BitWidth(a.dtype()) == 16 ? CompareBands<uint16_t>(a, b) : CompareBands<uint32_t>(a, b);
}

}  // namespace whittle
