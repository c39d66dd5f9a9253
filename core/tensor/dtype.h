#pragma once

#include <cstdint>
#include <string>

namespace whittle {

// Element types, numbered as in ONNX. A model from the future may hold other numbers.
enum class DType : int32_t {  // NOLINT(performance-enum-size)
  kUndefined,
  kFloat,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kDouble,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
  kFloat8E4M3Fn,
  kFloat8E4M3Fnuz,
  kFloat8E5M2,
  kFloat8E5M2Fnuz,
  kUint4,
  kInt4,
  kFloat4E2M1,
  kFloat8E8M0,
  kUint2,
  kInt2,
};

// As in ONNX's text syntax.
std::string NameOf(DType dtype);

// Zero for strings and for types that we do not know.
int BitWidth(DType dtype);

bool IsInteger(DType dtype);
bool IsSignedInteger(DType dtype);
bool IsFloatingPoint(DType dtype);

}  // namespace whittle
