#include "core/runtime/process.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "core/api/report.h"
#include "core/base/cancellation.h"
#include "core/base/text.h"

namespace whittle::runtime {
namespace {

namespace fs = std::filesystem;
using Kind = OrtError::Kind;

constexpr const char* kProgram = "whittle-runtime";

// A bare name is looked up on the PATH.
std::string FindProgram() {
  std::error_code ignored;
  std::vector<fs::path> folders = {fs::read_symlink("/proc/self/exe", ignored).parent_path()};
  if (&whittle_program_folder != nullptr) folders.emplace_back(whittle_program_folder);
  for (const fs::path& folder : folders) {
    if (fs::exists(folder / kProgram, ignored)) return folder / kProgram;
  }
  return kProgram;
}

OrtError ErrorOfEnding(int status) {
  if (WIFEXITED(status) && WEXITSTATUS(status) == kExitOverBudget) return {"it passed its budget", Kind::kOverBudget};
  if (WIFEXITED(status) && WEXITSTATUS(status) == kExitOutOfMemory) return {"it ran out of memory", Kind::kStarved};
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (signal == SIGPROF || signal == SIGXCPU) return {"it ran out of time", Kind::kOutOfTime};
  if (signal == SIGKILL || signal == SIGHUP) return {"it was killed, perhaps for lack of memory", Kind::kStarved};
  return {"it crashed with " + DescribeEnding(status), Kind::kCrashed};
}

}  // namespace

Result<std::unique_ptr<Process>> Process::Start(const std::stop_token& stop_token) {
  const auto broken = [](std::string_view fault) {
    return Fail(Reason::kIoError, fmt::format("{}; install Whittle again, with {} beside it", fault, kProgram));
  };
  const std::string program = FindProgram();
  const Result<ChildProcess> child = Spawn({.program = program, .words = {kProgram}, .is_silent = true});
  if (!child) return program == kProgram ? broken("a program is missing") : std::unexpected(child.error());
  std::unique_ptr<Process> process(new Process(*child, stop_token));
  try {
    if (process->channel_.TakeText() != Version()) return broken(Quoted(program) + " is of another version");
    if (const RunResult<> loaded = WHITTLE_TRY(process->AwaitReply(nullptr)); !loaded)
      return broken("ONNX Runtime does not load (" + loaded.error().message + ")");
    process->version_ = Printable(process->channel_.TakeText());
  } catch (const BrokenChannel&) {
    WHITTLE_TRY(CheckNotCancelled(stop_token));
    return broken(Quoted(program) + " does not start (" + process->Reap().error().message + ")");
  }
  return process;
}

// Shutting the socket wakes the thread that waits on it, which then ends the child.
Process::Process(ChildProcess child, const std::stop_token& stop_token)
    : child_(child),
      channel_(child.socket),
      stop_token_(stop_token),
      on_stop_(std::in_place, stop_token, [socket = child.socket] { shutdown(socket, SHUT_RDWR); }) {}

Process::~Process() {
  on_stop_.reset();
  if (is_alive()) Reap();
  close(child_.socket);
}

std::unexpected<OrtError> Process::Reap() {
  // A process that is ending already keeps the status that it ends with.
  kill(child_.id, SIGKILL);
  int status = SIGKILL;
  TEMP_FAILURE_RETRY(waitpid(child_.id, &status, 0));
  child_.id = 0;
  return std::unexpected(ErrorOfEnding(status));
}

template <class T>
Result<RunResult<T>> Process::Lose() {
  RunResult<T> ending = Reap();
  WHITTLE_TRY(CheckNotCancelled(stop_token_));
  return ending;
}

Result<RunResult<>> Process::AwaitReply(const OpenDataFile& open_data_file) {
  while (true) {
    const auto reply = static_cast<Reply>(channel_.TakeNumber());
    if (reply == Reply::kDone) return RunResult<>();
    if (reply == Reply::kFailed) return RunResult<>(std::unexpect, channel_.TakeError());
    if (reply == Reply::kRows && take_rows_) {
      const int64_t tap = channel_.TakeNumber();
      WHITTLE_TRY(take_rows_(tap, WHITTLE_TRY(channel_.TakeTensor(nullptr))));
      continue;
    }
    if (!open_data_file) throw BrokenChannel();
    channel_.PutFile(*WHITTLE_TRY(open_data_file(channel_.TakeText())));
  }
}

Result<RunResult<std::vector<OutputValue>>> Process::AwaitOutputs(size_t count, Scratch* scratch) {
  if (RunResult<> ran = WHITTLE_TRY(AwaitReply(nullptr)); !ran)
    return RunResult<std::vector<OutputValue>>(std::unexpect, std::move(ran).error());
  std::vector<OutputValue> output_values = WHITTLE_TRY(channel_.TakeOutputs(scratch));
  if (output_values.size() != count) throw BrokenChannel();
  return output_values;
}

Result<RunResult<>> Process::Load(const ModelFiles& files, const SessionOptions& options) try {
  channel_.PutNumber(std::to_underlying(Command::kLoad));
  channel_.PutFile(*files.model);
  channel_.PutOptions(options);
  take_rows_ = options.take_rows;
  return AwaitReply(files.open_data_file);
} catch (const BrokenChannel&) {
  return Lose();
}

Result<RunResult<std::vector<OutputValue>>> Process::Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                                         Scratch* scratch) try {
  channel_.PutNumber(std::to_underlying(Command::kRun));
  channel_.PutFeeds(feeds);
  channel_.PutTexts(outputs);
  return AwaitOutputs(outputs.size(), scratch);
} catch (const BrokenChannel&) {
  return Lose<std::vector<OutputValue>>();
}

Result<RunResult<std::vector<Reading>>> Process::ReadProbes() try {
  channel_.PutNumber(std::to_underlying(Command::kReadProbes));
  return WHITTLE_TRY(AwaitReply(nullptr)).transform([&] { return channel_.TakeReadings(); });
} catch (const BrokenChannel&) {
  return Lose<std::vector<Reading>>();
}

Result<RunResult<std::vector<OutputValue>>> Process::Fold(const File& model, const std::vector<std::string>& outputs,
                                                          Scratch& scratch) try {
  channel_.PutNumber(std::to_underlying(Command::kFold));
  channel_.PutFile(model);
  channel_.PutTexts(outputs);
  return AwaitOutputs(outputs.size(), &scratch);
} catch (const BrokenChannel&) {
  return Lose<std::vector<OutputValue>>();
}

}  // namespace whittle::runtime
