// Carries out --quantize and then --dtype for one result, and notes in its summary what that did and cost.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/job/converter.h"
#include "core/job/quantizer.h"
#include "core/pipeline/optimize.h"

namespace whittle {

class PrecisionChange {
 public:
  // It follows the summary's options.
  PrecisionChange(const Job& job, Summary& summary, Backends& backends, Observer& observer)
      : job_(job), summary_(summary), options_(summary.options), backends_(backends), observer_(observer) {}

  // Before the lossless rewrites: reads the calibration file, and raises the options' opset if the result needs that.
  Result<> Prepare(const Model& model);

  // After them. `request` is theirs. An error that has left an accuracy in the summary is a rejection.
  Result<std::unique_ptr<Model>> Run(Model& lossless, const OptimizeRequest& request, bool declares_inferred_types);

 private:
  Result<> RaiseOpset(int64_t own, int64_t oldest, int64_t needed, const std::string& type);
  Result<> ReadCalibration();
  Result<std::unique_ptr<Model>> Quantize(Model& model);
  Result<std::unique_ptr<Model>> Convert(Model& model, const OptimizeRequest& request);
  Result<> LowerConverted(Model& converted, const OptimizeRequest& request, Converter& converter);
  Result<> CheckLoads(const Model& result, bool declares_inferred_types) const;
  void NoteLimit();

  const Job& job_;
  Summary& summary_;
  Options& options_;
  Backends& backends_;
  Observer& observer_;
  std::vector<runtime::Feeds> calibration_;
  std::optional<Quantizer> quantizer_;
};

}  // namespace whittle
