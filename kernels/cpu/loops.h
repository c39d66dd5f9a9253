// The CPU's inner loops. Each makes one block of a step's array from operands in memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/api/plan.h"

namespace whittle::kernels::cpu {

// Elements [first, first + count) of an array, and where to put them.
struct Block {
  std::byte* at(int64_t element) const { return out + element * ByteWidth(type); }

  ScalarCode type = kF32;
  int64_t first = 0;
  int64_t count = 0;
  std::byte* out = nullptr;
};

// These two take the same block of each operand.
using Operands = std::array<const std::byte*, 3>;
FaultCode MapBlock(MapCode op, const Operands& operands, const Block& block);
FaultCode CastBlock(ScalarCode from, const std::byte* operand, const Block& block);

// Items of [outer, extent, inner], to be taken into the totals of [outer, inner].
struct Items {
  ScalarCode type = kF32;
  const std::byte* data = nullptr;
  int64_t outer = 0;
  int64_t extent = 0;
  int64_t inner = 0;
  int64_t pitch = 0;  // Between rows of `inner` items.
};
// Totals have this type until they are complete.
inline ScalarCode WideType(ScalarCode type) { return type == kF32 ? kF64 : type; }
void StartTotals(MapCode op, const Block& totals);
FaultCode Accumulate(MapCode op, const Items& items, std::byte* totals);

// [rows, k] times [k, columns]. The rows of `b` and `out` are `pitch` elements apart.
struct Product {
  ScalarCode type = kF32;
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;
  std::byte* out = nullptr;
  int64_t rows = 0;
  int64_t k = 0;
  int64_t columns = 0;
  int64_t pitch = 0;
};
void Multiply(const Product& product);

// These three do the primitives of their names, on whole matrices and rows. `rows` has the format and the sizes.
void FactorMatrix(const float* matrix, int64_t size, float* factor);
void QuantizeRows(const Quantize& rows, const float* weights, const float* importance, std::byte* records);
void PackCodes(const std::byte* codes, int64_t count, std::byte* out);

// Where a row of a view starts, its last axis being the row.
int64_t RowStart(const View& view, int64_t row);
void CopyBlock(const View& view, const std::byte* array, const Block& block);
void InvertBlock(std::span<const int64_t> indices, const Block& block);

// Turns [rows, columns] into [columns, rows]. The pitches are in elements.
struct Tile {
  ScalarCode type = kF32;
  const std::byte* in = nullptr;
  int64_t in_pitch = 0;
  std::byte* out = nullptr;
  int64_t out_pitch = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};
void TransposeTile(const Tile& tile);

// A part of a block: whole rows, or some of one row. `done` is how many of the block's elements come before it.
struct Rectangle {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
  int64_t done = 0;
};

// Sees the array as matrices of `height` rows of `width`, and cuts a block into rectangles that lie in one each.
template <class Body>
void ForEachRectangle(const Block& block, int64_t height, int64_t width, const Body& body) {
  if (block.count == 0) return;
  Rectangle part{.row = block.first / width, .column = block.first % width};
  while (part.done < block.count) {
    const int64_t left = block.count - part.done;
    part.columns = std::min(width - part.column, left);
    part.rows = height == 1 || part.columns < width ? 1 : std::min(left / width, height - part.row % height);
    body(part);
    part = {.row = part.row + part.rows, .done = part.done + part.rows * part.columns};
  }
}

template <class T>
const T* As(const std::byte* data) {
  return reinterpret_cast<const T*>(data);
}

template <class T>
T* As(std::byte* data) {
  return reinterpret_cast<T*>(data);
}

}  // namespace whittle::kernels::cpu
