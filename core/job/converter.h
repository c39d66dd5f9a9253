// Carries out --dtype, on a model that has been through the lossless rewrites.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/convert/summarize.h"
#include "core/job/job.h"
#include "core/measure/meter.h"
#include "core/onnx/onnx_schemas.h"
#include "core/runtime/ort_interpreter.h"

namespace whittle {

// The element type that a precision stands for. Undefined for kSame.
DType DtypeOf(Precision precision);

class Converter {
 public:
  struct Outcome {
    std::unique_ptr<Model> model;  // Null if none may be written. The accuracy then says why.
    Conversion conversion;
    std::optional<Accuracy> accuracy;  // Nothing for float32, which loses nothing.
  };

  // For a model that has been quantized: what measures against the original, and what was lost so far.
  struct Baseline {
    measure::Meter* meter;
    double error;
  };

  // Without `calibration`, inputs are made up.
  Converter(const Job& job, const Options& options, std::vector<runtime::Feeds> calibration, Backends& backends,
            Observer& observer, std::optional<Baseline> baseline);

  // The model's facts must be fresh. It may be edited. The observer hears of all this as of one pass.
  Result<Outcome> Run(Model& model);
  // After Run, also for a result that has been rewritten since.
  Result<Accuracy> MeasureResult(const Model& result);

 private:
  convert::TypeChange ChangeOf(const Model& model, DType from, DType to) const;
  Result<Outcome> Widen(Model& model);
  Result<Conversion> WidenFrom(DType half, Model& model);
  Result<Outcome> Narrow(Model& model);
  // Nothing if the model has run, and otherwise the verdict.
  Result<std::optional<Accuracy>> MeasureOriginal(Model& model);
  Result<Outcome> Attempt(const Model& model, const convert::TypeGroups& groups, const convert::Holds& holds,
                          bool measures);
  Result<Outcome> AttemptWithoutCulprits(const Model& model, const convert::TypeGroups& groups, convert::Holds holds,
                                         Outcome first);

  const Options& options_;
  std::vector<runtime::Feeds> calibration_;
  Observer& observer_;
  const std::stop_token& stop_token_;
  const DType dtype_;
  const std::optional<Baseline> baseline_;
  const double max_error_;
  OnnxSchemas schemas_;
  runtime::OrtInterpreter interpreter_;
  PlanExecutor executor_;
  convert::WeightCaster caster_;
  measure::Meter meter_;
  convert::ValueRanges ranges_;
  convert::Rescalings rescalings_;
};

}  // namespace whittle
