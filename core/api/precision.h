#pragma once

#include "core/api/options.h"

namespace whittle {

inline bool Narrows(const Options& options) {
  return options.precision == Precision::kFloat16 || options.precision == Precision::kBfloat16;
}

}  // namespace whittle
