#include "core/job/misfits.h"

#include <ranges>
#include <utility>

#include "core/interface/cut.h"
#include "core/interface/fixed_sizes.h"
#include "core/interface/last_token.h"
#include "core/job/stages.h"
#include "core/measure/calibration.h"
#include "core/verify/sample.h"

namespace whittle {

Result<Misfits> FindMisfits(Job job) {
  using Kind = Setting::Kind;
  Misfits misfits;
  const auto fits = [&](Kind kind, int64_t index, const auto& outcome) {
    if (!outcome) misfits.emplace(Setting{.kind = kind, .index = static_cast<int>(index)}, outcome.error());
    return outcome.has_value();
  };
  Options& options = job.options;
  const std::vector<std::string> unused_outputs = std::exchange(options.unused_outputs, {});
  const bool keeps_last_token = std::exchange(options.keeps_last_token, false);
  ImportedModel imported = WHITTLE_TRY(ImportCut(job));
  for (const auto& [index, pattern] : std::views::enumerate(unused_outputs)) {
    if (fits(Kind::kUnusedOutput, index, CheckMatchesOutput(imported.model->graph(), pattern)))
      options.unused_outputs.push_back(pattern);
  }
  // Inputs may go with those outputs.
  if (!options.unused_outputs.empty()) imported = WHITTLE_TRY(ImportCut(job));

  if (keeps_last_token) fits(Kind::kLastToken, 0, KeepLastToken(*imported.model));
  const Graph& graph = imported.model->graph();
  for (const auto& [index, dim] : std::views::enumerate(options.dims)) fits(Kind::kDim, index, CheckFits(graph, dim));
  for (const auto& [index, shape] : std::views::enumerate(options.input_shapes))
    fits(Kind::kInputShape, index, CheckFits(graph, shape));
  if (!options.sample_file.empty())
    fits(Kind::kSample, 0, verify::ReadSample(*WHITTLE_TRY(job.open_attachment(options.sample_file)), graph));
  if (!options.calibration_file.empty()) {
    fits(Kind::kCalibration, 0,
         measure::ReadCalibration(*WHITTLE_TRY(job.open_attachment(options.calibration_file)), graph));
  }
  return misfits;
}

}  // namespace whittle
