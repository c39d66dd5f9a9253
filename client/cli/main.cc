#include <CLI/CLI.hpp>
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <csignal>
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/screens.h"
#include "client/result_files.h"
#include "core/base/text.h"
#include "proto/flags.h"

namespace whittle::cli {
namespace {

enum ExitStatus : uint8_t { kDone = 0, kOurFault = 1, kUsage = 2, kBadModel = 3, kRefused = 6 };

ExitStatus ExitStatusOf(Reason reason) {
  switch (reason) {
    case Reason::kOptionInvalid:
      return kUsage;
    case Reason::kModelInvalid:
    case Reason::kFileMissing:
      return kBadModel;
    case Reason::kDeviceUnavailable:
    case Reason::kModelTooLarge:
    case Reason::kQueueFull:
    case Reason::kDraining:
    case Reason::kCancelled:
    case Reason::kServerUnreachable:
      return kRefused;
    case Reason::kUploadIncomplete:
    case Reason::kChunkOutOfOrder:
    case Reason::kDigestMismatch:
    case Reason::kWorkerCrashed:
    case Reason::kInvariantBroken:
    case Reason::kIoError:
      break;
  }
  return kOurFault;
}

int Report(const Error& error) {
  std::fputs(("whittle: " + Printable(error.message, kLongestMessage) + "\n").c_str(), stderr);
  return ExitStatusOf(error.reason);
}

// Removes unfinished files when the program is interrupted, and then lets the signal end it. Call it before
// any other thread starts.
void CleanUpOnInterrupt() {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    // Under nohup, or in the background of a script, some are ignored and must stay so.
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int received = 0;
    sigwait(&signals, &received);
    client::ResultFiles::AbandonAll();
    // A driver may have put in a handler of its own.
    std::signal(received, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(received);
  }).detach();
}

template <class Enum>
void AddChoice(CLI::App& command, const std::string& flag, v1::Options& options, void (v1::Options::*set)(Enum),
               const std::string& help) {
  const auto store = [&options, set](const std::string& word) { (options.*set)(FromFlagValue<Enum>(word)); };
  const std::vector<std::string> values = FlagValues<Enum>();
  command.add_option_function<std::string>(flag, store, fmt::format("{} (default: {})", help, values.front()))
      ->check(CLI::IsMember(values).description(""))
      ->type_name(fmt::to_string(fmt::join(values, "|")));
}

int64_t ParseSize(const std::string& text, const std::string& flag, const std::string& example) {
  int64_t size = -1;
  if (!absl::SimpleAtoi(text, &size) || size < 0) throw CLI::ValidationError(flag, "write it as in " + example);
  return size;
}

// Names may hold the separator, as TensorFlow's "input:0" does, so the last one counts.
std::pair<std::string, std::string> SplitAtLast(const std::string& text, char separator) {
  const size_t at = text.rfind(separator);
  return at == std::string::npos ? std::pair<std::string, std::string>(text, "?")
                                 : std::pair(text.substr(0, at), text.substr(at + 1));
}

void AddDim(const std::string& text, v1::Options& options) {
  const auto [name, range] = SplitAtLast(text, '=');
  const std::vector<std::string> ends = absl::StrSplit(range, absl::MaxSplits("..", 1));
  const auto parse = [](const std::string& end) { return ParseSize(end, "--dim", "batch=1 or seq=1..512"); };
  v1::DimRange& dim = *options.add_dims();
  dim.set_name(Printable(name));
  dim.set_min(parse(ends.front()));
  dim.set_max(parse(ends.back()));
}

void AddInputShape(const std::string& text, v1::Options& options) {
  const auto [name, list] = SplitAtLast(text, ':');
  v1::InputShape& shape = *options.add_input_shapes();
  shape.set_name(Printable(name));
  const std::vector<std::string> sizes = absl::StrSplit(list, ',', absl::SkipEmpty());
  for (const std::string& size : sizes) shape.add_sizes(ParseSize(size, "--input-shape", "ids:1,128"));
}

// A flag that may be repeated, with one value each time.
CLI::Option* AddRepeated(CLI::App& command, const std::string& flag, v1::Options& options,
                         void (*add)(const std::string&, v1::Options&), const std::string& help) {
  const auto store = [&options, add](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) add(text, options);
  };
  return command.add_option_function<std::vector<std::string>>(flag, store, help)->allow_extra_args(false);
}

CLI::Option* AddServer(CLI::App& command, std::string& server, const std::string& help) {
  return command.add_option("--server", server, help)->envname("WHITTLE_SERVER")->type_name("HOST:PORT");
}

void DeclareOptimize(CLI::App& command, OptimizeArguments& arguments) {
  v1::Options& options = arguments.options;
  command.add_option("IN", arguments.input, "The model")->required()->type_name("");
  auto* positional =
      command.add_option("OUT", arguments.output, "The result; external weights go to OUT.data")->type_name("");
  command.add_option("-o,--output", arguments.output, "The same as OUT")->type_name("OUT")->excludes(positional);
  command.parse_complete_callback([&arguments] {
    if (arguments.output.empty()) throw CLI::RequiredError("OUT");
  });
  AddServer(command, arguments.server, "Run the job on this server, and not in this process");
  AddChoice(command, "--device", options, &v1::Options::set_device,
            "Where constants are folded; opencl and gpu never fall back");
  AddChoice(command, "--numerics", options, &v1::Options::set_numerics, "With exact, no bit of an answer changes");
  AddChoice(command, "--weights", options, &v1::Options::set_weights, "Where the result keeps its weights");
  const auto set_growth = [&options](const std::string& text) {
    const auto bytes = ParseBytes(text);
    if (!bytes) throw CLI::ValidationError("--max-growth", "give a size such as 0, 500kB or 1.5MiB");
    options.set_max_growth_bytes(*bytes);
  };
  command
      .add_option_function<std::string>("--max-growth", set_growth,
                                        "How much the files may grow, as in 64MiB; by default at most 1MiB")
      ->type_name("SIZE");
  AddRepeated(command, "--dim", options, AddDim, "Fix a named dimension, or promise a range: batch=1, seq=1..512")
      ->delimiter(',')
      ->type_name("NAME=SIZE");
  AddRepeated(command, "--input-shape", options, AddInputShape, "Fix the shape of an input: ids:1,128")
      ->type_name("NAME:SIZES");
  const auto skip = [](const std::string& name, v1::Options& all) { all.add_skip(Printable(name)); };
  const auto only = [](const std::string& name, v1::Options& all) { all.add_only(Printable(name)); };
  AddRepeated(command, "--skip", options, skip, "Leave out these passes or rules")->delimiter(',')->type_name("NAME");
  AddRepeated(command, "--only", options, only, "Run only these passes or rules")->delimiter(',')->type_name("NAME");
  command.add_option("--report", arguments.report, "Write the statistics as JSON")->type_name("FILE.json");
  command.add_flag("-q,--quiet", arguments.is_quiet, "Print only warnings and errors");
  command.footer("Example: whittle optimize model.onnx -o small.onnx --report report.json");
}

Result<> ParseAndRun(int count, char** words) {
  CLI::App app("Makes an ONNX model smaller, with the same answers.", "whittle");
  app.set_version_flag("--version", "whittle " + std::string(Version()));
  app.require_subcommand(0, 1);

  OptimizeArguments arguments;
  CLI::App& optimize = *app.add_subcommand("optimize", "Optimize a model");
  DeclareOptimize(optimize, arguments);

  bool shows_graph = false;
  CLI::App& inspect = *app.add_subcommand("inspect", "Show a model's interface, size and operators");
  inspect.add_option("MODEL", arguments.input, "The model")->required()->type_name("");
  inspect.add_flag("--graph", shows_graph, "List every node instead, with the types that Whittle infers");

  CLI::App& rewrites = *app.add_subcommand("rewrites", "List the passes and rules, for --skip and --only");
  AddServer(rewrites, arguments.server, "List this server's");
  CLI::App& status = *app.add_subcommand("status", "Show a server's version, workers and devices");
  AddServer(status, arguments.server, "The server")->required();

  if (count > 1 && words[1][0] != '-' && app.get_subcommand_no_throw(words[1]) == nullptr) {
    const auto commands = std::to_array<std::string_view>({"optimize", "inspect", "rewrites", "status"});
    return Fail(Reason::kOptionInvalid, fmt::format("there is no command {}; the nearest is `whittle {}`",
                                                    Quoted(words[1]), Nearest(words[1], commands)));
  }
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    if (error.get_exit_code() != 0)
      return Fail(Reason::kOptionInvalid, fmt::format("{}; see `whittle {}--help`", error.what(), command));
    app.exit(error);
    return {};
  }
  if (optimize.parsed()) return RunOptimize(arguments);
  if (inspect.parsed()) return RunInspect(arguments.input, shows_graph);
  if (rewrites.parsed()) return RunRewrites(arguments.server);
  if (status.parsed()) return RunStatus(arguments.server);
  return Fail(Reason::kOptionInvalid, "no command is given; try `whittle optimize IN -o OUT`, or see `whittle --help`");
}

int Main(int count, char** words) {
  // gRPC and protobuf would log their side of an error beside our one line.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  RaiseOpenFileLimit();
  // A write past `ulimit -f` is then an error like a full disk, and is cleaned up after.
  std::signal(SIGXFSZ, SIG_IGN);
  CleanUpOnInterrupt();
  const Result<> outcome = ParseAndRun(count, words);
  return outcome ? kDone : Report(outcome.error());
}

}  // namespace
}  // namespace whittle::cli

int main(int count, char** words) try { return whittle::cli::Main(count, words); } catch (const std::exception& error) {
  return whittle::cli::Report({.reason = whittle::Reason::kInvariantBroken, .message = error.what()});
}
