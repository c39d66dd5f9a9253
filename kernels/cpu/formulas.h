// Compiles the scalar formulas that the CPU shares with OpenCL.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/api/plan.h"

namespace whittle::kernels::cpu {

using I8 = int8_t;
using U8 = uint8_t;
using I16 = int16_t;
using U16 = uint16_t;
using I32 = int32_t;
using U32 = uint32_t;
using I64 = int64_t;
using U64 = uint64_t;

using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atanh, std::ceil, std::cos, std::cosh, std::erf,
    std::exp, std::fabs, std::floor, std::fma, std::fmod, std::log, std::pow, std::rint, std::sin, std::sinh, std::sqrt,
    std::tan, std::tanh, std::trunc;

inline float as_float(U32 bits) { return std::bit_cast<float>(bits); }
inline U32 as_uint(float value) { return std::bit_cast<U32>(value); }

// Callers pass the operation and the types as constants, so inlining leaves one case of each switch.
#define FORMULA [[gnu::always_inline]] static inline
#define GLOBAL

struct Conversions {
#include "kernels/formulas/conversions.inc"
};

template <class T>
struct RealFormulas {
  using Wide = double;
#include "kernels/formulas/real.inc"
};

template <class T>
struct IntegerFormulas {
  using Wide = T;
#include "kernels/formulas/integer.inc"
};

template <int LANES>
struct QuantizationFormulas : Conversions {
  static constexpr int64_t MAX_BLOCK = Quantize::kMaxBlock;
  static constexpr int64_t MAX_SPAN = Quantize::kMaxSpan;
#define UNROLLED _Pragma("GCC unroll 8")
#include "kernels/formulas/quantization.inc"
#undef UNROLLED

  static Format FormatOf(const Quantize& rows) {
    return {.k = rows.k,
            .record_bytes = rows.record_bytes(),
            .scales_offset = rows.scales_offset(),
            .zero_points_offset = rows.zero_points_offset(),
            .block = static_cast<int>(rows.block),
            .span = static_cast<int>(rows.span),
            .bits = rows.bits,
            .grid = rows.grid,
            .has_half_scales = rows.has_half_scales};
  }
};

#undef FORMULA
#undef GLOBAL

template <class T>
using Formulas = std::conditional_t<std::is_integral_v<T>, IntegerFormulas<T>, RealFormulas<T>>;

// Calls `body` with a value of the C++ type that stands for a compute type.
template <class Body>
auto WithComputeType(ScalarCode type, const Body& body) {
  if (type == kF32) return body(float{});
  if (type == kF64) return body(double{});
  return type == kI64 ? body(I64{}) : body(U64{});
}

}  // namespace whittle::kernels::cpu

// A loop is compiled for AVX-512, for AVX2 and for any x86-64, and the loader picks one. Clang cannot clone a template.
#if defined(__x86_64__) && !defined(__clang__)
#define CLONED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define CLONED
#endif
