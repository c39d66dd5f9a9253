// Carries out --quantize, on a model that has been through the lossless rewrites.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/fold/plan_executor.h"
#include "core/job/job.h"
#include "core/measure/meter.h"
#include "core/quantize/plan.h"
#include "core/runtime/ort_interpreter.h"

namespace whittle {

class Quantizer {
 public:
  struct Outcome {
    std::unique_ptr<Model> model;  // Null if none may be written. The accuracy then says why.
    Quantization quantization;
    std::optional<Accuracy> accuracy;  // Nothing if no weight was quantized.
  };

  // One of so many batches of real inputs is kept for measuring alone.
  static constexpr size_t kCalibrationParts = 4;

  // Without `calibration`, inputs are made up. Without a largest error, the options get the default widths.
  Quantizer(const Job& job, const Options& options, std::span<const runtime::Feeds> calibration, Backends& backends,
            Observer& observer);

  // The model's facts must be fresh, and the result's are. The observer hears of all this as of one pass.
  Result<Outcome> Run(Model& model);

  // It has run the original, if the accuracy has passed.
  measure::Meter& meter() { return meter_; }

 private:
  Result<Outcome> Quantize(Model& model);
  // Nothing if the model has run, and otherwise the verdict.
  Result<std::optional<Accuracy>> Sample(Model& model, quantize::Plan& plan);

  const Job& job_;
  const Options& options_;
  std::span<const runtime::Feeds> calibration_;
  Observer& observer_;
  runtime::OrtInterpreter interpreter_;
  PlanExecutor executor_;
  measure::Meter meter_;
};

}  // namespace whittle
