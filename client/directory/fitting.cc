#include "client/directory/fitting.h"

#include <fmt/format.h>

#include <array>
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
         !options.calibration_file().empty() || !request.sample.empty() || options.last_token();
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

const char* FlagOf(Kind kind) {
  // In the order of Kind.
  constexpr std::array kFlags = {"--dim",        "--input-shape", "--unused-output",
                                 "--last-token", "--sample",      "--calibration"};
  return kFlags.at(std::to_underlying(kind));
}

void Remove(const Setting& setting, Request& request) {
  v1::Options& options = request.options;
  switch (setting.kind) {
    case Kind::kDim:
      return options.mutable_dims()->DeleteSubrange(setting.index, 1);
    case Kind::kInputShape:
      return options.mutable_input_shapes()->DeleteSubrange(setting.index, 1);
    case Kind::kUnusedOutput:
      return options.mutable_unused_output()->DeleteSubrange(setting.index, 1);
    case Kind::kLastToken:
      return options.clear_last_token();
    case Kind::kSample:
      request.sample.clear();
      // The sample asked for that too.
      return options.set_verify(true);
    case Kind::kCalibration:
      return options.clear_calibration_file();
  }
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
  // A broken model is for its job to report, unless no job starts.
  std::string broken;
  for (const fs::path& model : models) {
    FittedRequest& own = fitted.emplace_back(each);
    own.request.input = model;
    if (!HasSettingsToFit(each)) continue;
    WHITTLE_TRY(CheckNotCancelled(each.stop_token));
    const Result<Misfits> misfits = MisfitsOf(own.request);
    if (!misfits) {
      if (broken.empty())
        broken = fmt::format(". It may be meant for {}, which cannot be read: {}", DisplayName(model),
                             misfits.error().message);
      continue;
    }
    // From the last on, so that the indices hold.
    for (const auto& [setting, error] : std::views::reverse(*misfits)) {
      const std::string cause = error.message.substr(0, error.message.find("; "));
      own.skipped.push_back({error.reason, fmt::format("{} is left out, since {}", FlagOf(setting.kind), cause)});
      Remove(setting, own.request);
    }
    if (!unused) {
      unused = *misfits;
      for (Error& error : std::views::values(*unused)) error.message = DisplayName(model) + ", " + error.message;
    }
    std::erase_if(*unused, [&](const auto& entry) { return !misfits->contains(entry.first); });
  }
  if (!unused || unused->empty()) return fitted;
  const auto& [setting, error] = *unused->begin();
  return Fail(Reason::kOptionInvalid,
              fmt::format("{} fits no model of the folder: in {}{}", FlagOf(setting.kind), error.message, broken));
}

}  // namespace whittle::client
