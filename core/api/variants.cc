#include "core/api/variants.h"

#include <algorithm>

#include "core/api/precision.h"

namespace whittle {

const Variant* FindVariant(std::string_view name) {
  const auto* found = std::ranges::find(kVariants, name, &Variant::name);
  return found == kVariants.end() ? nullptr : found;
}

Options OptionsOfVariant(const Options& options, size_t place) {
  const Variant& variant = *FindVariant(options.variants.at(place));
  Options own = options;
  own.variants.clear();
  own.variant_data_file_names.clear();
  own.precision = variant.precision;
  own.quantize = variant.quantize;
  own.data_file_name = options.variant_data_file_names.empty() ? variant.DataFileName("model")
                                                               : options.variant_data_file_names.at(place);
  if (own.quantize != WeightType::kInt4) own.block_size.reset();
  if (!Converts(own)) own.converts_io = false;
  if (IsLossy(own)) return own;
  own.max_error.reset();
  own.calibration_file.clear();
  own.keep_precision.clear();
  return own;
}

}  // namespace whittle
