#include <fmt/format.h>

#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/diagnostics.h"
#include "client/cli/finding_screens.h"
#include "client/cli/locate.h"
#include "client/cli/progress.h"
#include "client/cli/report_file.h"
#include "client/cli/table.h"
#include "client/cli/wording.h"
#include "client/directory/contents.h"
#include "client/directory/fitting.h"
#include "client/files/input_files.h"
#include "client/files/naming.h"
#include "core/base/sha256.h"
#include "core/job/accuracy.h"
#include "core/job/verification.h"
#include "rpc/convert.h"

namespace whittle::cli {
namespace {

namespace fs = std::filesystem;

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

// The request's input is the original, and its output the model that should answer alike.
Result<> Compare(const client::Request& request, bool shows_progress, v1::Summary& summary) {
  client::InputFiles original = WHITTLE_TRY(client::InputFiles::Open(request.input));
  client::InputFiles result = WHITTLE_TRY(client::InputFiles::Open(request.output));
  if (request.wants_digests) {
    WHITTLE_TRY(Identify(*original.model(), *summary.mutable_input()->mutable_files(0)));
    WHITTLE_TRY(Identify(*result.model(), *summary.mutable_output()->mutable_files(0)));
  }
  Options options = WHITTLE_TRY(FromProto(request.options));
  options.sample_file = request.sample;
  const Job job{.options = std::move(options),
                .model = original.model(),
                .open_data_file = DataOf(original),
                .scratch = WHITTLE_TRY(File::CreateScratch(std::filesystem::temp_directory_path())),
                .open_attachment = client::OpenAttachment};
  WHITTLE_TRY(CheckTolerances(job.options));
  const runtime::ModelFiles candidate{.model = result.model(), .open_data_file = DataOf(result)};
  ProgressLine progress(shows_progress);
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

v1::Summary CompareForReport(const client::Request& request, bool shows_progress) {
  v1::Summary summary;
  summary.set_version(Version());
  summary.mutable_input()->add_files()->set_name(client::DisplayName(request.input));
  summary.mutable_output()->add_files()->set_name(client::DisplayName(request.output));
  if (const Result<> outcome = Compare(request, shows_progress, summary); !outcome)
    *summary.mutable_failure() = ToProto(outcome.error());
  return summary;
}

Result<> VerifyOne(const client::Request& request, bool is_quiet, const ReportFiles& reports) {
  const v1::Summary summary = CompareForReport(request, !is_quiet);
  Result<> reported = reports.Write(summary);
  PrintWarnings(summary);
  if (!is_quiet) fmt::print("{}", summary.has_accuracy() ? AccuracyScreen(summary) : VerificationScreen(summary));
  return summary.has_failure() ? std::unexpected(FromProto(summary.failure())) : reported;
}

// Each model of the first folder, with the one at the same place in the second.
Result<v1::FolderReport> CompareFolders(const client::Request& folders, bool shows_progress) {
  if (std::error_code ignored; !fs::is_directory(folders.output, ignored))
    return Fail(Reason::kOptionInvalid, "A is a folder, and B is none; give two folders or two models");
  const auto contents = WHITTLE_TRY(client::DirectoryContents::ReadModels(folders.input));
  v1::FolderReport report;
  for (client::FittedRequest& fitted : WHITTLE_TRY(client::FitToModels(folders, contents.models()))) {
    const fs::path place = fitted.request.input.lexically_relative(contents.root());
    fitted.request.output /= place;
    v1::FolderEntry& entry = *report.add_models();
    entry.set_path(Printable(place.string(), kMaxMessageLength));
    *entry.mutable_summary() = CompareForReport(fitted.request, shows_progress);
    fitted.WarnOfSkipped(*entry.mutable_summary());
  }
  return report;
}

std::string VerdictsScreen(const v1::FolderReport& report) {
  Table table("llr");
  table.Add({"model", "verdict", "largest error"});
  for (const v1::FolderEntry& model : report.models()) {
    const v1::Summary& summary = model.summary();
    std::vector<double> errors;
    for (const v1::OutputCheck& check : summary.verification().outputs()) errors.push_back(check.largest_error());
    for (const v1::OutputError& output : summary.accuracy().outputs()) errors.push_back(output.error());
    table.Add({model.path(), summary.has_verification() ? VerdictWord(summary.verification().verdict()) : "not checked",
               errors.empty() ? "-" : FormatError(std::ranges::max(errors))});
  }
  return table.ToString();
}

Result<> VerifyMany(const client::Request& folders, bool is_quiet, const ReportFiles& reports) {
  const Result<v1::FolderReport> run = CompareFolders(folders, !is_quiet);
  v1::FolderReport report = run.value_or(v1::FolderReport());
  if (!run) *report.mutable_failure() = ToProto(run.error());
  Result<> reported = reports.Write(report);
  WHITTLE_TRY(run);
  if (!is_quiet) fmt::print("{}", VerdictsScreen(report));
  std::fflush(stdout);
  WHITTLE_TRY(PrintDiagnostics(report, "any others give the same answers"));
  return reported;
}

}  // namespace

Result<> RunVerify(const VerifyArguments& arguments) {
  const client::Request request{.input = WHITTLE_TRY(Locate(arguments.original, !arguments.is_quiet)),
                                .output = WHITTLE_TRY(Locate(arguments.result, !arguments.is_quiet)),
                                .options = arguments.options,
                                .wants_digests = !arguments.reports.empty(),
                                .sample = arguments.sample};
  const ReportFiles reports =
      WHITTLE_TRY(ReportFiles::Check(arguments.reports, {.inputs = {request.input, request.output, request.sample}}));
  std::error_code ignored;
  return (fs::is_directory(request.input, ignored) ? VerifyMany : VerifyOne)(request, arguments.is_quiet, reports);
}

}  // namespace whittle::cli
