#pragma once

#include "core/api/options.h"

namespace whittle {

inline bool Narrows(const Options& options) {
  return options.precision == Precision::kFloat16 || options.precision == Precision::kBfloat16;
}

inline bool Converts(const Options& options) { return options.precision != Precision::kSame; }
inline bool Quantizes(const Options& options) { return options.quantize != WeightType::kNone; }
inline bool ChangesPrecision(const Options& options) { return Converts(options) || Quantizes(options); }
inline bool IsLossy(const Options& options) { return Narrows(options) || Quantizes(options); }

}  // namespace whittle
