// The elements of tensors that are in memory, whatever their type.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "core/tensor/tensor.h"

namespace whittle {

// It holds every 64-bit integer and every double exactly.
using Number = long double;

// True for bool, the integers of whole bytes, float16, float and double: the types of the functions below.
bool HoldsNumbers(DType dtype);

Number NumberAt(const Tensor& tensor, int64_t index);

// Whether an integer or boolean type has this very value. A floating-point type takes any, by rounding.
bool Fits(Number value, DType dtype);

// Each value must fit.
Tensor MakeTensor(DType dtype, const Ints& shape, const std::function<Number(int64_t index)>& value_at);

// The type that NumPy and ONNX Runtime see, once bfloat16 is widened.
inline DType RunType(DType dtype) { return dtype == DType::kBfloat16 ? DType::kFloat : dtype; }

// Rounds a tensor of floats to the nearest.
Tensor NarrowToBfloat16(const Tensor& floats);

// The bytes of floating-point elements, with the last bits of each moved at random. Round values such as 0.5 stay,
// since a model may count on them.
void Jitter(DType dtype, std::string& bytes);

}  // namespace whittle
