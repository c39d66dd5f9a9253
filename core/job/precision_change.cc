#include "core/job/precision_change.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/api/precision.h"
#include "core/convert/needed_opset.h"
#include "core/interface/fixed_sizes.h"
#include "core/ir/measure.h"
#include "core/job/accuracy.h"
#include "core/job/load_check.h"
#include "core/job/stages.h"
#include "core/measure/calibration.h"
#include "core/ops/op_def.h"
#include "core/verify/compare.h"

namespace whittle {
namespace {

std::string TypeName(DType dtype) { return dtype == DType::kFloat ? "float32" : NameOf(dtype); }

// Empty if most of the model was converted.
std::string ShortfallOf(const Conversion& conversion, DType dtype, bool had_dtype) {
  if (had_dtype && conversion.converted_nodes + conversion.kept_products == 0)
    return "the model computes in " + TypeName(dtype) + " already";
  if (conversion.converted_nodes + conversion.kept_nodes == 0)
    return "the model has no node that this --dtype converts";
  if (conversion.converted_nodes == 0) return "no node was converted; --explain says why";
  if (conversion.kept_products <= conversion.converted_products) return "";
  return fmt::format("only {} of {} products could be converted; --explain says why", conversion.converted_products,
                     conversion.converted_products + conversion.kept_products);
}

std::string ShortfallOf(const Quantization& quantization, const Model& model) {
  if (quantization.int4_weights + quantization.int8_weights > 0) return "";
  if (quantization.kept_weights > 0) return "no weight was quantized; --explain says why";
  const auto has_default = [](const Value* input) { return std::holds_alternative<Tensor>(input->initial()); };
  if (std::ranges::any_of(model.graph().inputs(), has_default))
    return "no weight was quantized; if the weights are inputs that have a default, give --freeze-initializers";
  return "no weight was quantized: those of the products, convolutions and tables are small, or quantized already";
}

bool MayHaveWeights(const Model& model) {
  return std::ranges::any_of(verify::NodesEverywhere(model),
                             [](const Node* node) { return ops::IsProduct(*node) || node->op_type() == "Gather"; });
}

}  // namespace

Result<> PrecisionChange::Prepare(const Model& model) {
  const int64_t own = model.header().OpsetOf("");
  if (Quantizes(options_) && own > 0 && MayHaveWeights(model)) {
    const int64_t needed = quantize::Scheme::Of(options_).NeededOpset();
    WHITTLE_TRY(RaiseOpset(own, needed, needed, options_.quantize == WeightType::kInt4 ? "int4" : "int8"));
  }
  if (Converts(options_)) {
    const DType dtype = DtypeOf(options_.precision);
    WHITTLE_TRY(RaiseOpset(own, convert::OldestOpset(dtype), convert::NeededOpset(model, OnnxSchemas(), dtype),
                           TypeName(dtype)));
  }
  if (!IsLossy(options_)) return {};
  if (options_.calibration_file.empty() && !options_.sample_file.empty()) {
    observer_.OnWarning({.code = "SAMPLE_NOT_CALIBRATION",
                         .message =
                             "--sample checks the lossless rewrites alone; to measure the loss on it, give it as "
                             "--calibration too"});
  }
  return options_.calibration_file.empty() ? Result<>() : ReadCalibration();
}

// An opset that the caller has named stays, if it is at least the `oldest` that has the type at all.
Result<> PrecisionChange::RaiseOpset(int64_t own, int64_t oldest, int64_t needed, const std::string& type) {
  const std::optional<int64_t>& asked = job_.options.opset;
  if (asked && own > 0 && std::max(own, *asked) < oldest) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("{} needs opset {}; give at least that, or leave out --opset", type, oldest));
  }
  if (asked || needed <= options_.opset.value_or(own)) return {};
  options_.opset = needed;
  observer_.OnWarning({.code = "OPSET_RAISED",
                       .message = fmt::format("the opset is raised from {} to {}, which the model's layers need for {}",
                                              own, needed, type)});
  return {};
}

Result<> PrecisionChange::ReadCalibration() {
  // The arrays must fit the sizes that the request fixes.
  const ImportedModel fixed = WHITTLE_TRY(ImportCut(job_));
  if (FixesSizes(options_)) WHITTLE_TRY(FixSizes(*fixed.model, options_));
  calibration_ = WHITTLE_TRY(measure::ReadCalibration(*WHITTLE_TRY(job_.open_attachment(options_.calibration_file)),
                                                      fixed.model->graph(),
                                                      Quantizes(options_) ? Quantizer::kCalibrationParts : 1));
  return {};
}

Result<std::unique_ptr<Model>> PrecisionChange::Run(Model& lossless, const OptimizeRequest& request,
                                                    bool declares_inferred_types) {
  WHITTLE_TRY(InferTypes(lossless, job_.scratch, job_.stop_token));
  Result<std::unique_ptr<Model>> result = Quantizes(options_) ? Quantize(lossless) : nullptr;
  if (result && Converts(options_)) result = Convert(*result ? **result : lossless, request);
  NoteLimit();
  if (!result) return result;
  WHITTLE_TRY(CheckLoads(**result, declares_inferred_types));
  if (summary_.accuracy && summary_.accuracy->verdict == Verdict::kNotChecked)
    observer_.OnWarning(
        {.code = "NOT_MEASURED", .message = "the loss was not measured, since " + summary_.accuracy->cause});
  return result;
}

// The steps may have aimed lower. The default comes last, since the quantizer must know whether there was one.
void PrecisionChange::NoteLimit() {
  if (!IsLossy(options_)) return;
  const bool has_quantized =
      summary_.quantization && summary_.quantization->int4_weights + summary_.quantization->int8_weights > 0;
  const double limit = options_.max_error.value_or(
      has_quantized || !Narrows(options_) ? kMaxQuantizedError : DefaultMaxError(DtypeOf(options_.precision)));
  options_.max_error = limit;
  if (summary_.accuracy && summary_.accuracy->verdict == Verdict::kPassed) summary_.accuracy->max_error = limit;
}

Result<std::unique_ptr<Model>> PrecisionChange::Quantize(Model& model) {
  Quantizer::Outcome outcome =
      WHITTLE_TRY(quantizer_.emplace(job_, options_, calibration_, backends_, observer_).Run(model));
  summary_.accuracy = outcome.accuracy;
  if (!outcome.model) return std::unexpected(Enforce(outcome.accuracy.value_or(Accuracy())).error());
  if (const std::string shortfall = ShortfallOf(outcome.quantization, model); !shortfall.empty())
    observer_.OnWarning({.code = "LITTLE_QUANTIZED", .message = shortfall});
  summary_.quantization = std::move(outcome.quantization);
  return std::move(outcome.model);
}

Result<std::unique_ptr<Model>> PrecisionChange::Convert(Model& model, const OptimizeRequest& request) {
  const DType dtype = DtypeOf(options_.precision);
  const bool had_dtype = verify::TypesIn(model).contains(dtype);
  const std::optional<Accuracy> so_far = summary_.accuracy;
  std::optional<Converter::Baseline> baseline;
  if (quantizer_ && so_far && so_far->verdict == Verdict::kPassed)
    baseline = {&quantizer_->meter(), measure::WorstError(*so_far)};
  Converter converter(job_, options_, calibration_, backends_, observer_, baseline);
  Converter::Outcome outcome = WHITTLE_TRY(converter.Run(model));
  // A result is not measured unless all its steps are.
  if (outcome.accuracy && (!so_far || baseline || !outcome.model)) summary_.accuracy = outcome.accuracy;
  if (!outcome.model) return std::unexpected(Enforce(outcome.accuracy.value_or(Accuracy())).error());
  WHITTLE_TRY(LowerConverted(*outcome.model, request, converter));
  if (const std::string shortfall = ShortfallOf(outcome.conversion, dtype, had_dtype); !shortfall.empty())
    observer_.OnWarning({.code = "LITTLE_CONVERTED", .message = shortfall});
  summary_.conversion = std::move(outcome.conversion);
  return std::move(outcome.model);
}

// What is written must be what was measured.
Result<> PrecisionChange::LowerConverted(Model& converted, const OptimizeRequest& request, Converter& converter) {
  const auto unlowered = CountOps(converted);
  WHITTLE_TRY(Lower(converted, request, backends_, observer_));
  if (CountOps(converted) == unlowered || !summary_.accuracy || summary_.accuracy->verdict != Verdict::kPassed)
    return {};
  Accuracy accuracy = WHITTLE_TRY(converter.MeasureResult(converted));
  if (accuracy.verdict != Verdict::kPassed) accuracy.remedy = "leave out --target";
  return Enforce(summary_.accuracy.emplace(std::move(accuracy)));
}

// A measuring run computes in float32, so it does not show whether ONNX Runtime takes the types.
Result<> PrecisionChange::CheckLoads(const Model& result, bool declares_inferred_types) const {
  // Some of its optimizations need the weights, and take five times their size.
  constexpr int64_t kFewWeights = int64_t{12} << 20;
  const LoadCheck check{.optimizes = true,
                        .declares_inferred_types = declares_inferred_types,
                        .has_weights = result.estimated_bytes() <= kFewWeights};
  const runtime::RunResult<> loaded = WHITTLE_TRY(TryToLoad(result, check, job_));
  if (loaded || !WHITTLE_TRY(TryToLoad(*WHITTLE_TRY(ImportCut(job_)).model, {.optimizes = true}, job_))) return {};
  return Fail(Reason::kVerificationFailed,
              fmt::format("ONNX Runtime loads the model, and would refuse the result ({}); name that node with "
                          "--keep-precision, and please report it",
                          loaded.error().message));
}

}  // namespace whittle
