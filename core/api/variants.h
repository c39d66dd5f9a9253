// The results that one job can give side by side, under the names that transformers.js has for them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/api/options.h"

namespace whittle {

struct Variant {
  // Of the model with this stem, as "model" is of "model.onnx".
  std::string FileName(std::string_view stem) const { return std::string(stem).append(suffix).append(".onnx"); }
  std::string DataFileName(std::string_view stem) const { return FileName(stem) + "_data"; }

  std::string_view name;
  std::string_view suffix;
  Precision precision;
  WeightType quantize;
};

inline constexpr auto kVariants = std::to_array<Variant>({
    {"fp32", "", Precision::kSame, WeightType::kNone},
    {"fp16", "_fp16", Precision::kFloat16, WeightType::kNone},
    {"q8", "_quantized", Precision::kSame, WeightType::kInt8},
    {"q4", "_q4", Precision::kSame, WeightType::kInt4},
    {"q4f16", "_q4f16", Precision::kFloat16, WeightType::kInt4},
});

// Null if there is none.
const Variant* FindVariant(std::string_view name);

// What a job with known variants asks of the one in this place, without the options that do not apply to it.
Options OptionsOfVariant(const Options& options, size_t place);

}  // namespace whittle
