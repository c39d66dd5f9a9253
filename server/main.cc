#include <CLI/CLI.hpp>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "core/api/report.h"
#include "core/base/file.h"
#include "core/base/standard_streams.h"
#include "core/base/text.h"
#include "rpc/flags.h"
#include "rpc/unit_flags.h"
#include "server/log.h"
#include "server/server.h"
#include "server/worker.h"
#include "server/worker_protocol.h"

namespace whittle::server {
namespace {

constexpr int kUsageError = 2;

void DeclareAccess(CLI::App& app, Config& config) {
  app.option_defaults()->group("Access");
  app.add_option("--listen", config.listen, "Where to serve gRPC; port 0 picks a free one")->type_name("HOST:PORT");
  app.add_option("--metrics-listen", config.metrics_listen, "Where to serve /metrics; empty for nowhere")
      ->type_name("IP:PORT");
  app.add_option("--health-listen", config.health_listen, "A further, plaintext port with gRPC health alone")
      ->type_name("HOST:PORT");
  app.add_option("--tls-cert", config.tls_certificate, "Serve TLS with this PEM certificate chain")->type_name("FILE");
  app.add_option("--tls-key", config.tls_key, "Its private key")->type_name("FILE");
  app.add_option("--tls-client-ca", config.tls_client_authorities, "Demand client certificates signed by these")
      ->type_name("FILE");
  app.add_option("--token-file", config.token_file, "Demand one of these bearer tokens, one a line")->type_name("FILE");
  app.add_flag("--allow-unauthenticated", config.allow_unauthenticated,
               "Listen beyond loopback with neither of the last two");
}

void DeclareLimits(CLI::App& app, Limits& limits) {
  app.option_defaults()->group("Limits (those with no default here follow the machine; `whittle status` shows them)");
  const auto count = [&](const std::string& flag, int& limit, int min, int max, const std::string& help) {
    AddCountFlag(
        app, flag, min, max, [&limit](int number) { limit = number; }, help)
        ->default_str(limit == kFromMachine ? "" : std::to_string(limit));
  };
  const auto size = [&](const std::string& flag, int64_t& limit, const std::string& help) {
    AddSizeFlag(app, flag, limit, help)->default_str(limit == kFromMachine ? "" : FormatBytes(limit));
  };
  const auto time = [&](const std::string& flag, Milliseconds& limit, const std::string& help) {
    AddTimeFlag(app, flag, limit, help)->default_str(FormatDuration(limit));
  };
  count("--workers", limits.workers, 1, 1024, "Worker processes, each with one job at a time");
  count("--queue-length", limits.queue_length, 0, 10'000, "Calls in progress beyond one for each worker");
  count("--jobs-per-caller", limits.jobs_per_caller, 1, 100'000,
        "Calls in progress for one token, certificate or address");
  size("--max-upload", limits.upload_bytes, "All the files of one upload");
  size("--max-inline", limits.inline_bytes, "The model of one Optimize call");
  size("--max-inline-total", limits.inline_total_bytes, "The models that all Optimize calls hold in memory");
  count("--max-files", limits.files, 1, 65'536, "Files in one upload");
  count("--max-nodes", limits.nodes, 1, 2'000'000'000, "Nodes in a model");
  count("--max-nesting", limits.nesting, 0, 32, "Depth of subgraphs in a model");
  size("--max-spool", limits.spool_bytes, "Disk space of all jobs together");
  time("--job-timeout", limits.job_time, "A worker's time on one job");
  size("--job-memory", limits.job_memory_bytes, "A worker's memory");
  time("--upload-stall", limits.upload_stall, "A wait for more of an upload");
  time("--download-stall", limits.download_stall, "A wait for a caller to read");
  time("--drain-timeout", limits.drain_time, "What running jobs get after SIGTERM");
}

void DeclareFlags(CLI::App& app, Config& config, std::string& device) {
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", "whittled " + std::string(Version()));
  app.add_option("--device", device, "Where to fold constants, unless a request says")
      ->check(CLI::IsMember(FlagValues<v1::Device>()));
  app.add_option("--spool-dir", config.spool_dir, "Where jobs keep their data; it should be on disk")
      ->type_name("FOLDER");
  app.add_flag("--require-verification", config.requires_verification,
               "Verify every job, and send no result that has not passed");
  app.add_flag_function(
      "--no-sandbox", [&config](int64_t count) { config.has_sandbox = count <= 0; },
      "Let workers run with all of the server's rights");
  DeclareAccess(app, config);
  DeclareLimits(app, config.limits);
  app.footer("Each flag can also be set in the environment: --spool-dir is WHITTLED_SPOOL_DIR.");
}

// CLI11 would take "0,0", or no value at all, for "on".
std::string ReadSwitch(const std::string& value) {
  const std::string word = absl::AsciiStrToLower(value);
  if (std::ranges::contains(std::to_array<std::string_view>({"1", "true", "yes", "on"}), word)) return "true";
  if (std::ranges::contains(std::to_array<std::string_view>({"0", "false", "no", "off"}), word)) return "false";
  throw CLI::ValidationError(Quoted(value) + " is neither true nor false");
}

// CLI11 would pass over a variable with a bad value in silence, so variables are read as the flags' defaults.
void ReadEnvironment(CLI::App& app) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> setting = absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    const auto& [variable, value] = setting;
    if (!variable.starts_with("WHITTLED_")) continue;
    CLI::Option* option = app.get_option_no_throw(
        "--" + absl::StrReplaceAll(absl::AsciiStrToLower(variable.substr(variable.find('_') + 1)), {{"_", "-"}}));
    // No error, since Kubernetes sets variables after the names of services.
    if (option == nullptr || option == app.get_help_ptr() || option == app.get_version_ptr()) {
      Log("warning: the variable " + Printable(variable) + " sets no flag");
      continue;
    }
    try {
      if (option->count() > 0) continue;
      option->add_result(option->get_expected_max() == 0 ? ReadSwitch(value) : value)->run_callback();
    } catch (const CLI::ParseError& error) {
      throw CLI::ValidationError(variable, error.what());
    }
  }
}

int ExitStatusOf(const Result<>& outcome) {
  if (outcome) return EXIT_SUCCESS;
  Log(outcome.error().message);
  return outcome.error().reason == Reason::kOptionInvalid ? kUsageError : EXIT_FAILURE;
}

int Main(int count, char** arguments) {
  HoldStandardStreams();
  RaiseOpenFileLimit();
  std::signal(SIGPIPE, SIG_IGN);
  // A write past `ulimit -f` is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string_view role = count == 3 ? arguments[1] : "";
  if (role == kWorkerRole || role == kDescribingRole || role == kProbingRole)
    return RunWorker(role, /*is_confined=*/arguments[2] != std::string_view(kUnconfined));

  CLI::App app("Serves Whittle, the ONNX optimizer, over gRPC.", "whittled");
  Config config;
  std::string device = ToFlagValue(config.device);
  DeclareFlags(app, config, device);
  try {
    app.parse(count, arguments);
    ReadEnvironment(app);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) {
      app.exit(error);
      return ExitStatusOf(FlushStandardOutput());
    }
    Log(Printable(absl::StripPrefix(error.what(), "whittled: ")) + "; see `whittled --help`");
    return kUsageError;
  }
  config.device = FromFlagValue<v1::Device>(device);
  return ExitStatusOf(RunServer(config));
}

}  // namespace
}  // namespace whittle::server

int main(int count, char** arguments) {
  int status = EXIT_FAILURE;
  try {
    status = whittle::server::Main(count, arguments);
  } catch (const std::exception& error) {
    whittle::server::Log(error.what());
  }
  whittle::server::FlushLog();
  // Threads that a log or a collector holds up are still running, and must not see the libraries' statics end.
  std::_Exit(status);
}
