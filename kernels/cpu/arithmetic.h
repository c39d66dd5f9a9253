#pragma once

#include "kernels/cpu/loops.h"

namespace whittle::kernels::cpu {

// What computes on the blocks that the host cuts out of a plan's arrays. By default, the CPU's own loops do.
class Arithmetic {
 public:
  Arithmetic() = default;
  Arithmetic(const Arithmetic&) = delete;
  Arithmetic& operator=(const Arithmetic&) = delete;
  virtual ~Arithmetic() = default;

  // The size of every block, or zero to let each step have its own.
  virtual int64_t block_elements() const { return 0; }

  virtual FaultCode Map(MapCode op, const Operands& operands, const Block& block) {
    return MapBlock(op, operands, block);
  }
  virtual FaultCode Cast(ScalarCode from, const std::byte* operand, const Block& block) {
    return CastBlock(from, operand, block);
  }
  virtual FaultCode Reduce(MapCode op, const Items& items, std::byte* totals) { return Accumulate(op, items, totals); }
  virtual void MatMul(const Product& product) { Multiply(product); }
  virtual void Factor(const float* matrix, int64_t size, float* factor) { FactorMatrix(matrix, size, factor); }
  virtual void Quantize(const kernels::Quantize& rows, const float* weights, const float* importance,
                        std::byte* records) {
    QuantizeRows(rows, weights, importance, records);
  }
  virtual void Pack(const std::byte* codes, int64_t count, std::byte* out) { PackCodes(codes, count, out); }
};

}  // namespace whittle::kernels::cpu
