// The checks of job.h that need no model.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "core/api/precision.h"
#include "core/api/variants.h"
#include "core/base/text.h"
#include "core/job/job.h"
#include "core/job/verification.h"
#include "core/onnx/locations.h"
#include "core/ops/op_def.h"

namespace whittle {
namespace {

std::unexpected<Error> Invalid(std::string message) { return Fail(Reason::kOptionInvalid, std::move(message)); }

Result<> CheckDataFileName(const std::string& name) {
  if (IsSafeDataFileName(name)) return {};
  return Invalid(fmt::format("a result cannot have a data file named {}; give a plain name, such as model.onnx.data",
                             Quoted(name)));
}

Result<> CheckVariants(const Options& options) {
  if (!options.variant_data_file_names.empty() && options.variant_data_file_names.size() != options.variants.size())
    return Invalid("the variants and the names of their data files differ in number; give one for each, or none");
  if (options.variants.empty()) return {};
  for (const std::string& name : options.variants) {
    if (FindVariant(name) == nullptr) {
      return Invalid(fmt::format("there is no variant {}; give some of {}", Quoted(name),
                                 fmt::join(std::views::transform(kVariants, &Variant::name), ", ")));
    }
    if (std::ranges::count(options.variants, name) > 1)
      return Invalid("the variant " + name + " is named twice; name it once");
  }
  for (const std::string& name : options.variant_data_file_names) WHITTLE_TRY(CheckDataFileName(name));
  if (ChangesPrecision(options))
    return Invalid("each variant has its own --dtype and --quantize; leave those out, or --variants");
  if (options.weights == Weights::kSame)
    return Invalid("variants cannot share the names of the input's data files; give another --weights");
  return {};
}

// Each option must apply to at least one result.
Result<> CheckPrecisionOptions(const Options& options) {
  const auto some_result = [&](bool (*is_so)(const Options&)) {
    return is_so(options) || std::ranges::any_of(std::views::iota(size_t{0}, options.variants.size()),
                                                 [&](size_t place) { return is_so(OptionsOfVariant(options, place)); });
  };
  if (!some_result(IsLossy) && (options.max_error || !options.calibration_file.empty())) {
    return Invalid(
        "--max-error and --calibration are for a result that loses precision; give --dtype fp16 or bf16 too, or "
        "--quantize");
  }
  if (!some_result(Converts) && options.converts_io)
    return Invalid("--convert-io is for a conversion; give --dtype too");
  if (!some_result(ChangesPrecision) && !options.keep_precision.empty())
    return Invalid("--keep-precision is for a conversion; give --dtype too, or --quantize");
  if (some_result(Quantizes) && options.target == Target::kShader)
    return Invalid("--target shader has no operators for quantized weights; leave out one of the two");
  if (!options.block_size) return {};
  if (!some_result([](const Options& each) { return each.quantize == WeightType::kInt4; }))
    return Invalid("--block-size is for weights of 4 bits; give --quantize int4 too");
  constexpr int64_t kMinBlock = 16;
  const int64_t block = *options.block_size;
  if (block >= kMinBlock && block <= kernels::Quantize::kMaxBlock && std::has_single_bit(static_cast<uint64_t>(block)))
    return {};
  return Invalid(fmt::format("runtimes take no block of {}; give --block-size 16, 32, 64, 128 or 256", block));
}

}  // namespace

bool IsSafeDataFileName(const std::string& name) {
  return !name.empty() && name == CanonicalLocation(name) && name != kResultModelName && name != "." && name != ".." &&
         !name.starts_with('/') && !name.starts_with("../") && !name.ends_with('/') && !name.contains('\0');
}

Result<> CheckOptions(const Options& options, const Catalogue& catalogue) {
  WHITTLE_TRY(SelectPasses(catalogue, options));
  if (options.max_growth_bytes.value_or(0) < 0)
    return Fail(Reason::kOptionInvalid, "the growth limit is negative; give 0 or more");
  if (options.opset && (*options.opset < 1 || *options.opset > ops::kNewestOpset)) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("opset {} is not known; give --opset at most {}", *options.opset, ops::kNewestOpset));
  }
  WHITTLE_TRY(CheckTolerances(options));
  WHITTLE_TRY(CheckVariants(options));
  WHITTLE_TRY(CheckPrecisionOptions(options));
  return CheckDataFileName(options.data_file_name);
}

}  // namespace whittle
