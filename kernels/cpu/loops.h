// The CPU's inner loops. Each makes one block of a step's array from operands in memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/api/plan.h"

namespace whittle::kernels::cpu {

// Elements [first, first + count) of an array, and where to put them.
struct Block {
  ScalarCode type = kF32;
  int64_t first = 0;
  int64_t count = 0;
  std::byte* out = nullptr;
};

// These two take the same block of each operand.
FaultCode MapBlock(MapCode op, const std::array<const std::byte*, 3>& operands, const Block& block);
FaultCode CastBlock(ScalarCode from, const std::byte* operand, const Block& block);

// These take whole operands.
void CopyBlock(const View& view, const std::byte* array, const Block& block);
FaultCode GatherBlock(const Slab& slab, const std::byte* array, std::span<const int64_t> indices, const Block& block);
void InvertBlock(std::span<const int64_t> indices, const Block& block);
FaultCode ReduceBlock(const Reduce& reduce, const std::byte* array, const Block& block);

struct Matrices {
  const std::byte* data = nullptr;
  bool is_shared = false;  // One matrix serves the whole batch.
};
void MatMulBlock(const MatMul& product, Matrices a, Matrices b, const Block& block);

}  // namespace whittle::kernels::cpu
