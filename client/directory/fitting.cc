#include "client/directory/fitting.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "client/files/naming.h"
#include "client/files/result_files.h"
#include "core/base/cancellation.h"
#include "core/job/misfits.h"
#include "rpc/convert.h"

namespace whittle::client {
namespace {

using Kind = Setting::Kind;

bool HasSettingsToFit(const Request& request) {
  const v1::Options& options = request.options;
  return !options.dims().empty() || !options.input_shapes().empty() || !options.unused_output().empty() ||
         !options.calibration_file().empty() || !request.sample.empty();
}

Result<Misfits> MisfitsOf(const Request& request) {
  InputFiles inputs = WHITTLE_TRY(InputFiles::Open(request.input));
  return FindMisfits({.options = WHITTLE_TRY(FromProto(StartOf(request, request.options))),
                      .model = inputs.model(),
                      .open_data_file = [&](const std::string& location) { return inputs.OpenData(location); },
                      .scratch = WHITTLE_TRY(File::CreateScratch(fs::temp_directory_path())),
                      .open_attachment = OpenAttachment,
                      .stop_token = request.stop_token});
}

// Gives its flag.
const char* Remove(const Setting& setting, Request& request) {
  v1::Options& options = request.options;
  switch (setting.kind) {
    case Kind::kDim:
      options.mutable_dims()->DeleteSubrange(setting.index, 1);
      return "--dim";
    case Kind::kInputShape:
      options.mutable_input_shapes()->DeleteSubrange(setting.index, 1);
      return "--input-shape";
    case Kind::kUnusedOutput:
      options.mutable_unused_output()->DeleteSubrange(setting.index, 1);
      return "--unused-output";
    case Kind::kSample:
      request.sample.clear();
      // The sample asked for that too.
      options.set_verify(true);
      return "--sample";
    case Kind::kCalibration:
      break;
  }
  options.clear_calibration_file();
  return "--calibration";
}

}  // namespace

void FittedRequest::WarnOfSkipped(v1::Summary& summary) const {
  for (const Error& cause : skipped) {
    v1::Warning& warning = *summary.add_warnings();
    warning.set_code("OPTION_SKIPPED");
    warning.set_message(cause.message);
  }
}

Result<std::vector<FittedRequest>> FitToModels(const Request& each, std::span<const fs::path> models) {
  std::vector<FittedRequest> fitted;
  // What has fitted no model so far, with the first one's error.
  std::optional<Misfits> unused;
  for (const fs::path& model : models) {
    FittedRequest& own = fitted.emplace_back(each);
    own.request.input = model;
    if (!HasSettingsToFit(each)) continue;
    WHITTLE_TRY(CheckNotCancelled(each.stop_token));
    // A broken model is for its job to report.
    const Result<Misfits> misfits = MisfitsOf(own.request);
    if (!misfits) continue;
    // From the last on, so that the indices hold.
    for (const auto& [setting, error] : std::views::reverse(*misfits)) {
      const std::string cause = error.message.substr(0, error.message.find("; "));
      own.skipped.push_back(
          {error.reason, fmt::format("{} is left out, since {}", Remove(setting, own.request), cause)});
    }
    if (!unused) {
      unused = *misfits;
      for (Error& error : std::views::values(*unused)) error.message = DisplayName(model) + ", " + error.message;
    }
    std::erase_if(*unused, [&](const auto& entry) { return !misfits->contains(entry.first); });
  }
  if (!unused || unused->empty()) return fitted;
  Request rest = each;
  const auto& [setting, error] = *unused->begin();
  return Fail(Reason::kOptionInvalid,
              fmt::format("{} fits no model of the folder: in {}", Remove(setting, rest), error.message));
}

}  // namespace whittle::client
