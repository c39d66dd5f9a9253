// A weight as quantization sees it: one row for each output channel or table entry, and `k` columns.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/error.h"
#include "core/quantize/floats.h"
#include "core/tensor/tensor.h"

namespace whittle::quantize {

struct Matrix {
  Tensor tensor;  // Of float, float16 or bfloat16.
  int64_t rows = 0;
  int64_t k = 0;
  bool is_transposed = false;  // It is stored as [k, rows], as a MatMul takes it.
};

struct Profile {
  Floats column_squares;  // The mean over the rows.
  float largest = 0;      // Of the magnitudes. It is not finite if an element is not.
  // Equal for a matrix and its transpose.
  uint64_t fingerprint = 0;
};

// All of these read a matrix in blocks.
Result<Profile> ProfileOf(const Matrix& matrix);

// Whether two matrices of one size and type hold the same bits, however each is stored.
Result<bool> AreEqual(const Matrix& a, const Matrix& b);

// For each row, the largest magnitude once the columns are multiplied by their factors. If it `counts_pairs`, the sum
// of each two neighbours counts as an element too.
Result<Floats> RowPeaks(const Matrix& matrix, std::span<const float> column_factors, bool counts_pairs);

}  // namespace whittle::quantize
