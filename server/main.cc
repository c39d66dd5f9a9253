#include <CLI/CLI.hpp>

#include <csignal>
#include <cstdlib>

#include "core/base/file.h"
#include "core/base/report.h"
#include "core/base/text.h"
#include "proto/flags.h"
#include "server/log.h"
#include "server/server.h"
#include "server/worker.h"
#include "server/worker_protocol.h"

namespace whittle::server {
namespace {

constexpr int kUsageError = 2;

void DeclareFlags(CLI::App& app, Config& config, std::string& device) {
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", "whittled " + std::string(Version()));
  app.add_option("--listen", config.listen, "Where to serve gRPC; port 0 picks a free one")->type_name("HOST:PORT");
  app.add_option("--metrics-listen", config.metrics_listen, "Where to serve /metrics; empty for nowhere")
      ->type_name("IP:PORT");
  app.add_flag("--allow-unauthenticated", config.allow_unauthenticated, "Allow listening beyond loopback");
  app.add_option("--workers", config.workers, "Worker processes, each with one job at a time")
      ->check(CLI::Range(1, 1024));
  app.add_option("--queue-length", config.queue_length, "Calls in progress beyond one for each worker")
      ->check(CLI::Range(0, 10000));
  app.add_option("--device", device, "Where to fold constants, unless a request says")
      ->check(CLI::IsMember(FlagValues<v1::Device>()));
  app.add_option("--spool-dir", config.spool_dir, "Where jobs keep their files; it should be on disk")
      ->check(CLI::ExistingDirectory);
  app.footer("Each flag can also be set in the environment: --spool-dir is WHITTLED_SPOOL_DIR.");
}

// CLI11 would pass over a variable with a bad value in silence, so variables are read as the flags' defaults.
void ReadEnvironment(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr() || option == app.get_version_ptr() || option->count() > 0) continue;
    std::string variable = "WHITTLED_" + absl::AsciiStrToUpper(option->get_single_name());
    std::ranges::replace(variable, '-', '_');
    if (const char* value = std::getenv(variable.c_str())) option->add_result(std::string(value))->run_callback();
  }
}

int Main(int count, char** arguments) {
  RaiseOpenFileLimit();
  std::signal(SIGPIPE, SIG_IGN);
  if (count == 2 && std::string_view(arguments[1]) == kWorkerFlag) return RunWorker();

  CLI::App app("Serves Whittle, the ONNX optimizer, over gRPC.", "whittled");
  Config config;
  std::string device = ToFlagValue(config.device);
  DeclareFlags(app, config, device);
  try {
    app.parse(count, arguments);
    ReadEnvironment(app);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    Log(Printable(error.what()) + "; see `whittled --help`");
    return kUsageError;
  }
  config.device = FromFlagValue<v1::Device>(device);
  const Result<> served = RunServer(config);
  if (served) return EXIT_SUCCESS;
  Log(served.error().message);
  return served.error().reason == Reason::kOptionInvalid ? kUsageError : EXIT_FAILURE;
}

}  // namespace
}  // namespace whittle::server

int main(int count, char** arguments) try {
  return whittle::server::Main(count, arguments);
} catch (const std::exception& error) {
  whittle::server::Log(error.what());
  return EXIT_FAILURE;
}
