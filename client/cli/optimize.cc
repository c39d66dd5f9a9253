#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/deadline.h"
#include "client/cli/diagnostics.h"
#include "client/cli/event_socket.h"
#include "client/cli/finding_screens.h"
#include "client/cli/locate.h"
#include "client/cli/network.h"
#include "client/cli/next_step.h"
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

// Of a result, or of each of its variants.
std::string Explanations(const v1::Summary& summary) {
  if (summary.variants().empty()) return summary.has_optimize_duration() ? ExplanationScreen(summary) : "";
  std::string text;
  for (const v1::Summary& variant : summary.variants())
    text += Printable(variant.variant()) + "\n" + Explanations(variant) + "\n";
  return text;
}

// Variants share their interface and their verification, as far as anything short can say.
std::vector<std::string> FindingScreens(const v1::Summary& summary) {
  if (summary.variants().empty()) {
    return {InterfaceScreen(summary), VerificationScreen(summary), QuantizationScreen(summary),
            ConversionScreen(summary), AccuracyScreen(summary)};
  }
  const v1::Summary& first = *std::ranges::find(summary.variants(), false, &v1::Summary::has_failure);
  return {InterfaceScreen(first), VerificationScreen(first), VariantsScreen(summary)};
}

std::string Findings(const v1::Summary& summary, const OptimizeArguments& arguments) {
  std::string text = arguments.explains ? Explanations(summary) + "\n" : "";
  for (const std::string& screen : FindingScreens(summary)) {
    if (!screen.empty()) text += screen + "\n";
  }
  return text;
}

Result<> OptimizeOne(const OptimizeArguments& arguments, client::Request request, const client::Optimizer& optimize,
                     const ReportFiles& reports) {
  const Stopwatch stopwatch;
  std::optional<ProgressLine> progress(std::in_place, !arguments.is_quiet);
  request.on_event = [&, pass_on = request.on_event](const v1::Event& event) {
    pass_on(event);
    progress->Show(event);
  };
  request.on_transfer = [&](client::Direction direction, int64_t done, int64_t total) {
    progress->Show(direction, done, total);
  };
  request.on_retry = [&](const Error& error, std::chrono::milliseconds pause) { progress->Show(error, pause); };
  const v1::Summary summary = client::OptimizeForReport(request, optimize);
  progress.reset();

  Result<> reported = reports.Write(summary);
  PrintWarnings(summary);
  if (summary.has_failure()) {
    if (arguments.explains && summary.has_optimize_duration()) fmt::println("{}", ExplanationScreen(summary));
    // Of several variants, the findings are those of the last, and the failure that of the first.
    if (!arguments.is_quiet && request.options.variants_size() < 2)
      fmt::print("{}{}", VerificationScreen(summary), AccuracyScreen(summary));
    return std::unexpected(FromProto(summary.failure()));
  }
  if (!arguments.is_quiet) {
    fmt::print("{}\n{}{}{}", SummaryScreen(summary), Findings(summary, arguments),
               ClosingLines(summary, request.output, stopwatch.elapsed()), NextStep(summary));
  } else if (arguments.explains) {
    fmt::print("{}", Explanations(summary));
  }
  std::fflush(stdout);
  const std::vector<v1::Failure> failures = PrintFailures(summary);
  if (failures.empty()) return reported;
  return Fail(FromProto(failures.front()).reason,
              Counted(std::ssize(failures), "variant") + " failed, as said above; the others are whole");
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
    const v1::Summary& summary = model.summary();
    const std::string variants = summary.variants().empty() ? "" : VariantsScreen(summary);
    const std::string screens = InterfaceScreen(summary) + QuantizationScreen(summary) + ConversionScreen(summary) +
                                AccuracyScreen(summary) + variants;
    const std::string findings = (explains ? Explanations(summary) : "") + (arguments.is_quiet ? "" : screens);
    if (!findings.empty()) fmt::println("{}\n{}", model.path(), findings);
  }
  if (!arguments.is_quiet) fmt::print("{}\n{}", FolderScreen(report), ClosingLines(report, each, stopwatch.elapsed()));
  std::fflush(stdout);
  Result<> outcome = PrintDiagnostics(
      report, has_copies ? "no such model is optimized in the output" : "each such model stays as it was");
  if (report.has_failure()) {
    const Error error = FromProto(report.failure());
    return Fail(error.reason, "the output folder is incomplete, since " + error.message);
  }
  WHITTLE_TRY(outcome);
  return reported;
}

// What the command reads besides its models.
std::vector<fs::path> FurtherInputsOf(const client::Request& request, const ServerArguments& server) {
  std::vector<fs::path> files = {server.token_file, server.connection.tls_authorities,
                                 server.connection.tls_certificate, server.connection.tls_key};
  files.append_range(client::AttachmentsOf(request));
  return files;
}

Result<> CheckInPlace(const OptimizeArguments& arguments) {
  if (!arguments.is_in_place) return {};
  if (IsOnHub(arguments.input))
    return Fail(Reason::kOptionInvalid, "--in-place cannot replace a model on the Hub; give -o OUT");
  std::error_code ignored;
  if (arguments.output.empty() || fs::equivalent(arguments.input, arguments.output, ignored)) return {};
  return Fail(Reason::kOptionInvalid,
              "--in-place replaces the input, and another output is given; leave one of them out");
}

}  // namespace

Result<> RunOptimize(const OptimizeArguments& arguments) {
  WHITTLE_TRY(CheckInPlace(arguments));
  if (IsOnHub(arguments.output))
    return Fail(Reason::kOptionInvalid, "Whittle does not upload to the Hub; give a local path as the output");
  // Before gigabytes are fetched. A server may know more than this program.
  if (IsOnHub(arguments.input) && arguments.server.address.empty() && arguments.reports.empty())
    WHITTLE_TRY(CheckOptions(WHITTLE_TRY(FromProto(arguments.options)), *arguments.catalogue));
  const Deadline deadline(arguments.server.address.empty() ? arguments.server.connection.timeout : std::nullopt,
                          Abandon);
  // A model that cannot be fetched fails its job, and so reaches the report.
  const Result<fs::path> input = Locate(arguments.input, !arguments.is_quiet, deadline.stop_token());
  EventSocket listener(arguments.event_socket);
  client::Request request{.input = input.value_or(arguments.input),
                          .output = arguments.is_in_place ? arguments.input : arguments.output,
                          .options = arguments.options,
                          .wants_digests = !arguments.reports.empty(),
                          .request_id = arguments.request_id,
                          .sample = arguments.sample,
                          .is_in_place = arguments.is_in_place,
                          .on_event = std::bind_front(&EventSocket::Send, &listener),
                          .publisher = std::make_shared<client::Publisher>(deadline.stop_token()),
                          .may_omit_digests = arguments.reports.empty(),
                          .stop_token = deadline.stop_token()};
  std::error_code ignored;
  const bool is_folder = fs::is_directory(request.input, ignored);
  // transformers.js derives the names of a model's data files.
  const bool has_variants = !request.options.variants().empty();
  if ((is_folder || request.is_in_place) && !has_variants && request.options.weights() == v1::WEIGHTS_UNSPECIFIED)
    request.options.set_weights(v1::WEIGHTS_SAME);
  std::vector<fs::path> inputs = FurtherInputsOf(request, arguments.server);
  for (const fs::path& path : inputs) request.publisher->Protect(path);
  inputs.push_back(request.input);
  const ReportFiles reports = WHITTLE_TRY(ReportFiles::Check(
      arguments.reports, {.inputs = inputs, .output = request.output, .is_folder = is_folder || has_variants}));
  const client::Optimizer optimize =
      input ? ChooseOptimizer(arguments.server, *arguments.catalogue, deadline)
            : [&](const client::Request& /*request*/) { return std::unexpected(deadline.Explain(input.error())); };
  if (is_folder) return OptimizeMany(arguments, request, optimize, deadline, reports);
  return OptimizeOne(arguments, request, optimize, reports);
}

}  // namespace whittle::cli
