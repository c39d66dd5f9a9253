#pragma once

#include <string_view>
#include <vector>

#include "core/interface/changes.h"
#include "core/job/job.h"
#include "core/onnx/export.h"
#include "core/pipeline/optimize.h"
#include "core/runtime/types.h"

namespace whittle {

class PrecisionChange;

// Makes one result from a job's files, step by step, and keeps its summary. If the optimized model would not load or
// would be too large, it falls back on one with fewer rewrites. It passes on the events of the passes.
class Producer final : public Observer {
 public:
  // The interface follows the job's own options, and all else follows `options`.
  Producer(const Job& job, const Options& options, Backends& backends, Observer& next);

  ~Producer() override;

  Result<> Import();
  // In place of Import, for a variant: it starts from a copy of what all variants share.
  Result<> Continue(const Producer& shared);
  // Whether a variant needs a Rewrite of its own, for its opset or its target.
  bool HasRewritesLeft() const;
  Result<> Rewrite();
  // After Rewrite, if the options ask for that. An error that has left an accuracy in the summary is a rejection.
  Result<> ChangePrecision();
  Result<EncodedModel> Encode();
  // The model as it is before its conversion.
  Result<EncodedModel> EncodeToVerify() const;

  // The input's files, with the model as the last step has left it.
  const ImportedModel& working() const { return working_; }
  Summary& summary() { return summary_; }
  OptimizeRequest Request() const;

  void OnPass(const PassStatistics& statistics) override;
  void OnMeasuring(const MeasuringProgress& progress) override { next_.OnMeasuring(progress); }
  void OnWarning(const Warning& warning) override;
  void OnRewrite(std::string_view rule_name, const Node& root) override { next_.OnRewrite(rule_name, root); }

 private:
  Result<> PrepareLoss();

  Result<> KeepLoadable(bool optimizes, bool has_shape_mismatch);
  Result<> Retreat(const runtime::OrtError& refusal, bool optimizes, bool has_shape_mismatch);
  Result<bool> Loads(const ImportedModel& imported, bool optimizes) const;
  Result<> RewriteLess(ImportedModel plain, const runtime::OrtError& refusal, bool optimizes);
  Result<> KeepUnchanged(ImportedModel plain, const runtime::OrtError& refusal);
  Result<> RefuseRequest(const runtime::OrtError& refusal, bool has_fragile_quantizers) const;
  Result<ImportedModel> WithRequestOnly();
  Result<ImportedModel> WithSizesLeftHidden();
  Result<> Adopt(ImportedModel imported, const runtime::OrtError& refusal, std::string_view consequence);
  void ForgetPasses();

  Result<EncodedModel> EncodeWithinLimit();
  Result<> CheckUnavoidableGrowth(const EncodedModel& smallest);
  void WarnOfNewAttention();

  const Job& job_;
  Backends& backends_;
  Observer& next_;
  Summary summary_;
  ImportedModel working_;
  ExportOptions export_options_;
  std::vector<InterfaceEntry> interface_;  // The original's.
  std::unique_ptr<PrecisionChange> precision_change_;
};

}  // namespace whittle
