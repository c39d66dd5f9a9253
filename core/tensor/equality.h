// Compares large tensors bit for bit, a block at a time.
#pragma once

#include "core/base/error.h"
#include "core/tensor/tensor.h"

namespace whittle {

// They must have one size.
Result<bool> HaveSameBytes(const Bytes& a, const Bytes& b);

// For matrices of one type with 16 or 32 bits, and with each other's shape in reverse.
Result<bool> IsTransposeOf(const Tensor& a, const Tensor& b);

}  // namespace whittle
