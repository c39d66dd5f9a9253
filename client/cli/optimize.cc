#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/deadline.h"
#include "client/cli/finding_screens.h"
#include "client/cli/progress.h"
#include "client/cli/report_file.h"
#include "client/cli/screens.h"
#include "client/cli/wording.h"
#include "client/directory/directory.h"
#include "client/files/publisher.h"
#include "client/files/result_files.h"
#include "client/local.h"
#include "core/base/text.h"
#include "core/job/job.h"
#include "rpc/convert.h"
#include "rpc/durations.h"

namespace whittle::cli {
namespace {

namespace fs = std::filesystem;

// A bad token file then fails the job, and so reaches the report.
client::Optimizer ChooseOptimizer(const ServerArguments& server, const Catalogue& catalogue, const Deadline& deadline) {
  if (server.address.empty()) {
    return [&](const client::Request& request) {
      return client::OptimizeWith(catalogue, request).transform_error(std::bind_front(&Deadline::Explain, &deadline));
    };
  }
  return [connection = Connect(server)](const client::Request& request) {
    return connection.and_then([&](const Remote& remote) { return remote.optimize(request); });
  };
}

void PrintWarnings(const v1::Summary& summary, const std::string& prefix) {
  for (const v1::Warning& warning : summary.warnings()) {
    fmt::println(stderr, "whittle: warning: {}{}", prefix, Printable(warning.message(), kMaxMessageLength));
  }
}

std::string Findings(const v1::Summary& summary, const OptimizeArguments& arguments) {
  std::string text;
  const bool explains = arguments.explains && summary.has_optimize_duration();
  for (const std::string& screen : {explains ? ExplanationScreen(summary) : "", InterfaceScreen(summary),
                                    VerificationScreen(summary), ConversionScreen(summary), AccuracyScreen(summary)}) {
    if (!screen.empty()) text += screen + "\n";
  }
  return text;
}

Result<> OptimizeOne(const OptimizeArguments& arguments, client::Request request, const client::Optimizer& optimize,
                     const ReportFiles& reports) {
  const Stopwatch stopwatch;
  std::optional<ProgressLine> progress(std::in_place, !arguments.is_quiet);
  request.on_event = [&](const v1::Event& event) { progress->Show(event); };
  request.on_transfer = [&](client::Direction direction, int64_t done, int64_t total) {
    progress->Show(direction, done, total);
  };
  request.on_retry = [&](const Error& error, std::chrono::milliseconds pause) { progress->Show(error, pause); };
  const v1::Summary summary = client::OptimizeForReport(request, optimize);
  progress.reset();

  Result<> reported = reports.Write(summary);
  PrintWarnings(summary, "");
  if (summary.has_failure()) {
    if (arguments.explains && summary.has_optimize_duration()) fmt::println("{}", ExplanationScreen(summary));
    if (!arguments.is_quiet) fmt::print("{}{}", VerificationScreen(summary), AccuracyScreen(summary));
    return std::unexpected(FromProto(summary.failure()));
  }
  if (!arguments.is_quiet) {
    fmt::print("{}\n{}{}", SummaryScreen(summary), Findings(summary, arguments),
               ClosingLines(summary, request.output, stopwatch.elapsed()));
  } else if (arguments.explains) {
    fmt::print("{}", ExplanationScreen(summary));
  }
  return reported;
}

// Prints the warnings and errors, and fails as the gravest of them.
Result<> ReportTrouble(const v1::FolderReport& report, bool has_copies) {
  std::vector<const v1::FolderEntry*> failed;
  for (const auto* entries : {&report.models(), &report.uncopied_files()}) {
    for (const v1::FolderEntry& entry : *entries) {
      PrintWarnings(entry.summary(), entry.path() + ": ");
      if (!entry.summary().has_failure()) continue;
      fmt::println(stderr, "whittle: {}: {}", entry.path(),
                   Printable(entry.summary().failure().message(), kMaxMessageLength));
      failed.push_back(&entry);
    }
  }
  if (failed.empty()) return {};
  // A script that puts up with a known bad model must still hear of a wrong flag or token.
  std::ranges::stable_partition(
      failed, [](const v1::FolderEntry* entry) { return !client::IsFaultOfModel(entry->summary().failure()); });
  return Fail(
      FromProto(failed.front()->summary().failure()).reason,
      fmt::format("{} failed, as said above; {}", Counted(std::ssize(failed), "file"),
                  has_copies ? "the output has no new result for any such model" : "each such model stays as it was"));
}

// Every model would fail on a bad option, or on a sample that is not there.
Result<> CheckSharedArguments(const client::Request& each, const Catalogue& catalogue) {
  for (const std::string& path : client::AttachmentsOf(each)) WHITTLE_TRY(client::OpenAttachment(path));
  return CheckOptions(WHITTLE_TRY(FromProto(each.options)), catalogue);
}

void ExplainCancellations(const Deadline& deadline, v1::FolderReport& report) {
  const auto explain = [&](auto& holder) {
    if (holder.has_failure()) *holder.mutable_failure() = ToProto(deadline.Explain(FromProto(holder.failure())));
  };
  explain(report);
  for (v1::FolderEntry& model : *report.mutable_models()) explain(*model.mutable_summary());
}

Result<> OptimizeMany(const OptimizeArguments& arguments, const client::Request& each,
                      const client::Optimizer& optimize, const Deadline& deadline, const ReportFiles& reports) {
  const Stopwatch stopwatch;

  // Each job may hold a model twice, to verify it.
  const int jobs = arguments.jobs.value_or(std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 2, 4));
  std::optional<ProgressLine> progress(std::in_place, !arguments.is_quiet);
  const auto on_model = [&](int done, int total) {
    progress->Draw(fmt::format("{} of {} done", done, Counted(total, "model")));
  };
  const Result<v1::FolderReport> run = CheckSharedArguments(each, *arguments.catalogue).and_then([&] {
    return client::OptimizeDirectory({.each = each, .jobs = jobs, .on_model = on_model}, optimize);
  });
  progress.reset();
  v1::FolderReport report = run.value_or(v1::FolderReport());
  if (!run) *report.mutable_failure() = ToProto(run.error());
  ExplainCancellations(deadline, report);
  Result<> reported = reports.Write(report);
  if (!run) return std::unexpected(FromProto(report.failure()));

  const bool has_copies = !each.is_in_place && !each.options.dry_run();
  for (const v1::FolderEntry& model : report.models()) {
    const bool explains = arguments.explains && !model.summary().has_failure();
    const std::string findings =
        (explains ? ExplanationScreen(model.summary()) : "") +
        (arguments.is_quiet
             ? ""
             : InterfaceScreen(model.summary()) + ConversionScreen(model.summary()) + AccuracyScreen(model.summary()));
    if (!findings.empty()) fmt::println("{}\n{}", model.path(), findings);
  }
  if (!arguments.is_quiet) {
    const std::string copies =
        has_copies ? fmt::format(", with {} copied,", Counted(report.copied_files(), "file")) : "";
    const std::string outcome = each.options.dry_run()
                                    ? "A dry run: wrote nothing,"
                                    : "Wrote " + Printable(each.output.string(), kMaxMessageLength) + copies;
    fmt::println("{}\n{} in {}", FolderScreen(report), outcome, FormatSeconds(SecondsOf(stopwatch.elapsed())));
  }
  std::fflush(stdout);
  Result<> trouble = ReportTrouble(report, has_copies);
  if (report.has_failure()) {
    const Error error = FromProto(report.failure());
    return Fail(error.reason, "the output folder is incomplete, since " + error.message);
  }
  WHITTLE_TRY(trouble);
  return reported;
}

// What the command reads besides its models.
std::vector<fs::path> FurtherInputsOf(const client::Request& request, const ServerArguments& server) {
  std::vector<fs::path> files = {server.token_file, server.connection.tls_authorities,
                                 server.connection.tls_certificate, server.connection.tls_key};
  files.append_range(client::AttachmentsOf(request));
  return files;
}

}  // namespace

Result<> RunOptimize(const OptimizeArguments& arguments) {
  std::error_code ignored;
  if (arguments.is_in_place && !arguments.output.empty() &&
      !fs::equivalent(arguments.input, arguments.output, ignored)) {
    return Fail(Reason::kOptionInvalid,
                "--in-place replaces the input, and another output is given; leave one of them out");
  }
  const Deadline deadline(arguments.server.address.empty() ? arguments.server.connection.timeout : std::nullopt,
                          Abandon);
  client::Request request{.input = arguments.input,
                          .output = arguments.is_in_place ? arguments.input : arguments.output,
                          .options = arguments.options,
                          .wants_digests = !arguments.reports.empty(),
                          .request_id = arguments.request_id,
                          .sample = arguments.sample,
                          .is_in_place = arguments.is_in_place,
                          .publisher = std::make_shared<client::Publisher>(deadline.stop_token()),
                          .stop_token = deadline.stop_token()};
  const bool is_folder = fs::is_directory(request.input, ignored);
  // transformers.js derives the names of a model's data files.
  if ((is_folder || request.is_in_place) && request.options.weights() == v1::WEIGHTS_UNSPECIFIED)
    request.options.set_weights(v1::WEIGHTS_SAME);
  std::vector<fs::path> inputs = FurtherInputsOf(request, arguments.server);
  for (const fs::path& input : inputs) request.publisher->Protect(input);
  inputs.push_back(request.input);
  const ReportFiles reports = WHITTLE_TRY(
      ReportFiles::Check(arguments.reports, {.inputs = inputs, .output = request.output, .is_folder = is_folder}));
  const client::Optimizer optimize = ChooseOptimizer(arguments.server, *arguments.catalogue, deadline);
  if (is_folder) return OptimizeMany(arguments, request, optimize, deadline, reports);
  return OptimizeOne(arguments, request, optimize, reports);
}

}  // namespace whittle::cli
