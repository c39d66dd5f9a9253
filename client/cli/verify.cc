#include <fmt/format.h>

#include "client/cli/commands.h"
#include "client/cli/finding_screens.h"
#include "client/cli/progress.h"
#include "client/cli/report_file.h"
#include "client/files/input_files.h"
#include "client/files/naming.h"
#include "core/base/sha256.h"
#include "core/job/accuracy.h"
#include "core/job/verification.h"
#include "rpc/convert.h"

namespace whittle::cli {
namespace {

OpenDataFile DataOf(client::InputFiles& files) {
  return [&files](const std::string& location) { return files.OpenData(location); };
}

// So that a report can be tied to the files that it speaks of.
Result<> Identify(const File& file, v1::File& entry) {
  entry.set_size_bytes(file.size());
  entry.set_sha256(WHITTLE_TRY(Sha256Of(file)));
  return {};
}

// A program that reads only the verification's verdict still finds it.
Result<> Note(const Accuracy& accuracy, v1::Summary& summary) {
  *summary.mutable_accuracy() = ToProto(accuracy);
  *summary.mutable_verification() = ToProto(Verification{
      .verdict = accuracy.verdict, .cause = accuracy.cause, .remedy = accuracy.remedy, .trials = accuracy.trials});
  return Enforce(accuracy);
}

Result<> Compare(const VerifyArguments& arguments, v1::Summary& summary) {
  client::InputFiles original = WHITTLE_TRY(client::InputFiles::Open(arguments.original));
  client::InputFiles result = WHITTLE_TRY(client::InputFiles::Open(arguments.result));
  if (!arguments.reports.empty()) {
    WHITTLE_TRY(Identify(*original.model(), *summary.mutable_input()->mutable_files(0)));
    WHITTLE_TRY(Identify(*result.model(), *summary.mutable_output()->mutable_files(0)));
  }
  Options options = WHITTLE_TRY(FromProto(arguments.options));
  options.sample_file = arguments.sample;
  const Job job{.options = std::move(options),
                .model = original.model(),
                .open_data_file = DataOf(original),
                .scratch = WHITTLE_TRY(File::CreateScratch(std::filesystem::temp_directory_path())),
                .open_attachment = client::OpenAttachment};
  WHITTLE_TRY(CheckTolerances(job.options));
  const runtime::ModelFiles candidate{.model = result.model(), .open_data_file = DataOf(result)};
  ProgressLine progress(!arguments.is_quiet);
  EventObserver observer([&](const v1::Event& event) {
    if (event.has_warning()) *summary.add_warnings() = event.warning();
    progress.Show(event);
  });
  if (const std::optional<Accuracy> accuracy = WHITTLE_TRY(MeasureIfLossy(job, candidate, observer)))
    return Note(*accuracy, summary);
  const Verification verification = WHITTLE_TRY(WHITTLE_TRY(JobVerifier::Prepare(job))->Check(candidate));
  *summary.mutable_verification() = ToProto(verification);
  return Enforce(verification, /*can_be_waived=*/false);
}

}  // namespace

Result<> RunVerify(const VerifyArguments& arguments) {
  const ReportFiles reports = WHITTLE_TRY(
      ReportFiles::Check(arguments.reports, {.inputs = {arguments.original, arguments.result, arguments.sample}}));
  v1::Summary summary;
  summary.set_version(Version());
  summary.mutable_input()->add_files()->set_name(client::DisplayName(arguments.original));
  summary.mutable_output()->add_files()->set_name(client::DisplayName(arguments.result));
  const Result<> outcome = Compare(arguments, summary);
  if (!outcome) *summary.mutable_failure() = ToProto(outcome.error());
  const Result<> reported = reports.Write(summary);
  for (const v1::Warning& warning : summary.warnings()) fmt::println(stderr, "whittle: warning: {}", warning.message());
  if (!arguments.is_quiet)
    fmt::print("{}", summary.has_accuracy() ? AccuracyScreen(summary) : VerificationScreen(summary));
  return outcome ? reported : outcome;
}

}  // namespace whittle::cli
