#include <CLI/CLI.hpp>
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/option_flags.h"
#include "client/cli/wording.h"
#include "client/files/staging.h"
#include "core/api/report.h"
#include "core/base/file.h"
#include "core/base/standard_streams.h"
#include "core/base/text.h"
#include "rpc/flags.h"
#include "rpc/unit_flags.h"

namespace whittle::cli {
namespace {

enum ExitStatus : uint8_t {
  kDone = 0,
  kOurFault = 1,
  kUsage = 2,
  kBadModel = 3,
  kOutputsDiffer = 4,
  kNotVerified = 5,
  kRefused = 6
};

ExitStatus ExitStatusOf(Reason reason) {
  switch (reason) {
    case Reason::kOptionInvalid:
      return kUsage;
    case Reason::kModelInvalid:
    case Reason::kFileMissing:
      return kBadModel;
    case Reason::kVerificationFailed:
      return kOutputsDiffer;
    case Reason::kVerificationUnsupported:
      return kNotVerified;
    case Reason::kTokenInvalid:
    case Reason::kDeviceUnavailable:
    case Reason::kModelTooLarge:
    case Reason::kMemoryLimit:
    case Reason::kQueueFull:
    case Reason::kSpoolFull:
    case Reason::kDraining:
    case Reason::kDeviceLost:
    case Reason::kJobTimeLimit:
    case Reason::kUploadStalled:
    case Reason::kDownloadStalled:
    case Reason::kCancelled:
    case Reason::kDeadlineExceeded:
    case Reason::kServerUnreachable:
      return kRefused;
    case Reason::kUploadIncomplete:
    case Reason::kChunkOutOfOrder:
    case Reason::kDigestMismatch:
    case Reason::kWorkerCrashed:
    case Reason::kInvariantBroken:
    case Reason::kIoError:
    case Reason::kDiskFull:
      break;
  }
  return kOurFault;
}

int Report(const Error& error) {
  std::fflush(stdout);
  std::fputs(("whittle: " + Printable(error.message, kMaxMessageLength) + "\n").c_str(), stderr);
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
    client::Staging::AbandonAll();
    // A driver may have put in a handler of its own.
    std::signal(received, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(received);
  }).detach();
}

void DeclareReporting(CLI::App& command, std::vector<std::string>& reports, bool& is_quiet) {
  command.add_option("--report", reports, "Write a report, on failure too: .json or .html")
      ->allow_extra_args(false)
      ->type_name("FILE");
  command.add_flag("-q,--quiet", is_quiet, "Print only warnings and errors");
}

void DeclareSample(CLI::App& command, std::string& sample) {
  // An unset shell variable must not turn verification off.
  const auto is_named = [](const std::string& path) { return path.empty() ? "the file's name is empty" : ""; };
  command.add_option("--sample", sample, "Compare on these inputs, from numpy.savez")
      ->type_name("FILE.npz")
      ->check(is_named);
}

void DeclareOptimize(CLI::App& command, OptimizeArguments& arguments) {
  command.add_option("IN", arguments.input, "A model or a folder, here or as hf://OWNER/NAME[/PATH]")
      ->required()
      ->type_name("");
  auto* positional =
      command.add_option("OUT", arguments.output, "The result; external weights go to OUT.data")->type_name("");
  command.add_option("-o,--output", arguments.output, "The same as OUT")->type_name("OUT")->excludes(positional);
  command.add_flag("--in-place", arguments.is_in_place, "Replace IN");
  AddCountFlag(
      command, "-j,--jobs", 1, 256, [&arguments](int jobs) { arguments.jobs = jobs; },
      "Models of a folder at a time (default: 2 to 4)");
  command.add_flag("--explain", arguments.explains, "Say what stayed, and why");
  DeclareReporting(command, arguments.reports, arguments.is_quiet);
  DeclareOptionFlags(command, arguments.options);
  DeclareSample(command, arguments.sample);
  DeclareServerFlags(command, arguments.server, "Run the job there (default: WHITTLE_SERVER, or here)");
  command.add_option("--request-id", arguments.request_id, "A name for the job in the server's log")->type_name("ID");
  // For the Python package. The empty group keeps them out of the help.
  command.add_option("--event-socket", arguments.event_socket)->group("");
  command
      .add_option_function<std::string>(
          "--data-file-name", [&arguments](const std::string& name) { arguments.options.set_data_file_name(name); })
      ->group("");
  command.parse_complete_callback([&arguments] {
    if (arguments.output.empty() && !arguments.is_in_place && !arguments.options.dry_run())
      throw CLI::RequiredError("OUT");
  });
  command.footer(R"(Examples:
  whittle optimize model.onnx -o small.onnx --verify --report report.html
  whittle optimize hf://Xenova/all-MiniLM-L6-v2 -o optimized/ --variants fp16,q4)");
}

void DeclareVerify(CLI::App& command, VerifyArguments& arguments) {
  command.add_option("A", arguments.original, "The original, or a folder of them; hf:// works too")
      ->required()
      ->type_name("");
  command.add_option("B", arguments.result, "The model that should give the same answers")->required()->type_name("");
  DeclareSample(command, arguments.sample);
  DeclareToleranceFlags(command, arguments.options);
  DeclareMaxErrorFlag(command, arguments.options);
  DeclareSizeFlags(command, arguments.options);
  DeclareReporting(command, arguments.reports, arguments.is_quiet);
  command.footer(R"(Exits with 0 if the answers are the same, 4 if they differ, and 5 if they cannot be compared.
If only B is float16 or bfloat16, it runs as on a GPU, with every value rounded, and --max-error judges it.

Example:
  whittle verify model.onnx small.onnx --sample inputs.npz)");
}

// Leaves out double blank lines, and which flags need or exclude which: an error says so where it matters.
class CompactFormatter final : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const override {
    return absl::StrReplaceAll(CLI::Formatter::make_help(app, std::move(name), mode),
                               {{"\n\n\n", "\n\n"}, {"POSITIONALS:\n", ""}});
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_type_size() == 0 || option->get_type_name().empty() || option->get_items_expected_max() == 0)
      return "";
    return " " + option->get_type_name() + (option->get_allow_extra_args() ? "..." : "");
  }
};

// One line for each flag.
void MakeHelpCompact(CLI::App& app) {
  app.formatter(std::make_shared<CompactFormatter>());
  app.get_formatter()->column_width(32);
  app.get_formatter()->long_option_alignment_ratio(0.18F);
  app.get_formatter()->enable_footer_formatting(false);
}

// Empty if nothing is near.
std::string GuessFlag(const CLI::App& command, const std::string& name) {
  if (command.get_name() == "optimize" && std::ranges::contains(FlagValues<v1::Dtype>(), name))
    return "--dtype " + name;
  if (command.get_name() == "optimize" && std::ranges::contains(FlagValues<v1::Quantize>(), name))
    return "--quantize " + name;
  std::vector<std::string_view> known;
  for (const CLI::Option* option : command.get_options()) {
    if (!option->get_group().empty()) known.append_range(option->get_lnames());
  }
  const std::string nearest(Nearest(name, known));
  return name.starts_with(nearest.front()) || name.ends_with(nearest.substr(1)) ? "--" + nearest : "";
}

// CLI11 takes the value of a mistyped flag for a path, and complains of that. Empty if it knows every flag.
std::string FindMistypedFlag(const CLI::App& command, const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word == "--") break;
    const std::string flag = word.substr(0, word.find('='));
    if (!flag.starts_with("--") || command.get_option_no_throw(flag) != nullptr) continue;
    const std::string guess = GuessFlag(command, flag.substr(2));
    return fmt::format("there is no flag {}; {} `whittle {} --help`", Printable(flag),
                       guess.empty() ? "see" : "did you mean " + guess + "? See", command.get_name());
  }
  return "";
}

std::string Explain(const CLI::ParseError& error, const CLI::App& app, const std::vector<std::string>& words) {
  if (app.get_subcommands().empty()) return fmt::format("{}; see `whittle --help`", error.what());
  const CLI::App& command = *app.get_subcommands().front();
  if (std::string mistyped = FindMistypedFlag(command, words); !mistyped.empty()) return mistyped;
  // A flag that takes several values swallows the paths behind it.
  const bool lacks_path =
      command.get_name() == "optimize" && dynamic_cast<const CLI::RequiredError*>(&error) != nullptr;
  return fmt::format("{}; {}see `whittle {} --help`", error.what(),
                     lacks_path && words.size() > 3 ? "put the paths before the flags, and " : "", command.get_name());
}

Result<> ParseAndRun(int count, char** words, const Catalogue& catalogue) {
  CLI::App app("Makes an ONNX model smaller, with the same answers.", "whittle");
  app.set_version_flag("--version", "whittle " + std::string(Version()));
  app.require_subcommand(0, 1);
  MakeHelpCompact(app);

  OptimizeArguments arguments{.catalogue = &catalogue};
  CLI::App& optimize = *app.add_subcommand("optimize", "Optimize a model, or a folder of them");
  DeclareOptimize(optimize, arguments);

  VerifyArguments verification;
  CLI::App& verify = *app.add_subcommand("verify", "Check that two models give the same answers");
  DeclareVerify(verify, verification);

  bool shows_graph = false;
  CLI::App& inspect = *app.add_subcommand("inspect", "Show a model's interface, size and operators");
  inspect.add_option("MODEL", arguments.input, "A model or a folder, here or as hf://OWNER/NAME[/PATH]")
      ->required()
      ->type_name("");
  inspect.add_flag("--graph", shows_graph, "List every node instead, with the types that Whittle infers");

  CLI::App& render = *app.add_subcommand("render", "Print a JSON report as an HTML page");
  render.add_option("REPORT", arguments.input, "A .json file from --report")->required()->type_name("");

  CLI::App& rewrites = *app.add_subcommand("rewrites", "List the passes and rules, for --skip and --only");
  DeclareServerFlags(rewrites, arguments.server, "List this server's");
  CLI::App& status = *app.add_subcommand("status", "Show a server's version, devices and limits");
  DeclareServerFlags(status, arguments.server, "The server")->required();

  app.footer(R"(Examples:
  whittle optimize model.onnx -o small.onnx --verify
  whittle optimize --help)");

  if (count > 1 && words[1][0] != '-' && app.get_subcommand_no_throw(words[1]) == nullptr) {
    const auto commands =
        std::to_array<std::string_view>({"optimize", "verify", "inspect", "render", "rewrites", "status"});
    const std::string nearest(std::string_view(words[1]).contains('.') ? "optimize" : Nearest(words[1], commands));
    return Fail(Reason::kOptionInvalid,
                fmt::format("there is no command {}; the nearest is `whittle {}`", Quoted(words[1]), nearest));
  }
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0)
      return Fail(Reason::kOptionInvalid, Explain(error, app, {words + 1, words + count}));
    app.exit(error);
    return {};
  }
  if (optimize.parsed()) return RunOptimize(arguments);
  if (verify.parsed()) return RunVerify(verification);
  if (inspect.parsed()) return RunInspect(arguments.input, shows_graph);
  if (render.parsed()) return RunRender(arguments.input);
  if (rewrites.parsed()) return RunRewrites(arguments.server, catalogue);
  if (status.parsed()) return RunStatus(arguments.server);
  return Fail(Reason::kOptionInvalid, "no command is given; try `whittle optimize IN -o OUT`, or see `whittle --help`");
}

}  // namespace

void Abandon(const Error& error) {
  client::Staging::AbandonAll();
  std::_Exit(Report(error));
}

int Main(int count, char** words, const Catalogue& catalogue) try {
  HoldStandardStreams();
  // gRPC and protobuf would log their side of an error beside our one line.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  RaiseOpenFileLimit();
  // A write past `ulimit -f` is then an error like a full disk, and is cleaned up after.
  std::signal(SIGXFSZ, SIG_IGN);
  CleanUpOnInterrupt();
  const Result<> outcome = ParseAndRun(count, words, catalogue).and_then(FlushStandardOutput);
  return outcome ? kDone : Report(outcome.error());
} catch (const std::exception& error) {
  // fmt throws when it cannot print.
  if (const auto flushed = FlushStandardOutput(); !flushed) return Report(flushed.error());
  return Report({.reason = Reason::kInvariantBroken, .message = error.what()});
}

}  // namespace whittle::cli
