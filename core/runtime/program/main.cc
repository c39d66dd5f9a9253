// whittle-runtime: runs models in ONNX Runtime for the process that started it. It is given no path, only open files.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "core/api/report.h"
#include "core/base/child_process.h"
#include "core/runtime/channel.h"
#include "core/runtime/program/fold.h"
#include "core/runtime/program/ort.h"

namespace whittle::runtime {
namespace {

class Server {
 public:
  // Throws once the parent has gone.
  void Serve() {
    channel_.PutText(Version());
    const RunResult<std::string> version = LoadOrt();
    if (!Acknowledge(version)) return;
    channel_.PutText(*version);
    while (true) Dispatch(static_cast<Command>(channel_.TakeNumber()));
  }

 private:
  void Dispatch(Command command) {
    if (command == Command::kLoad) {
      Acknowledge(Load());
      return;
    }
    if (command == Command::kReadProbes) {
      Acknowledge(RunResult<>());
      channel_.PutReadings(measuring_ ? measuring_->readings() : std::vector<Reading>());
      return;
    }
    const RunResult<std::vector<OutputValue>> output_values = command == Command::kRun ? Run() : FoldNext();
    if (Acknowledge(output_values)) channel_.PutOutputs(*output_values);
  }

  // True for a success.
  template <class T>
  bool Acknowledge(const RunResult<T>& outcome) {
    channel_.PutNumber(std::to_underlying(outcome ? Reply::kDone : Reply::kFailed));
    if (!outcome) channel_.PutError(outcome.error());
    return outcome.has_value();
  }

  RunResult<> Load() {
    const std::shared_ptr<const File> file = channel_.TakeFile();
    const SessionOptions options = channel_.TakeOptions();
    const auto ask_for = [this](const std::string& location) {
      channel_.PutNumber(std::to_underlying(Reply::kWantsData));
      channel_.PutText(location);
      return channel_.TakeFile();
    };
    Runnable runnable = WHITTLE_TRY(MakeRunnable(WHITTLE_TRY(Map(*file)).bytes, ask_for, options));
    if (options.measured_weight_files) {
      std::vector<std::shared_ptr<const File>> weight_files;
      for (int64_t number = 0; number < *options.measured_weight_files; ++number)
        weight_files.push_back(ask_for(std::to_string(number)));
      measuring_ = std::make_unique<MeasuringOps>(std::move(weight_files), std::bind_front(&Server::SendRows, this));
    }
    model_ = WHITTLE_TRY(LoadedModel::Load(std::move(runnable), options.optimizes, measuring_.get()));
    OrtHeap().Reset(options.filler, {});
    return {};
  }

  void SendRows(int64_t tap, const Tensor& rows) const {
    channel_.PutNumber(std::to_underlying(Reply::kRows));
    channel_.PutNumber(tap);
    channel_.PutTensor(rows);
  }

  RunResult<std::vector<OutputValue>> Run() {
    const Feeds feeds = channel_.TakeFeeds();
    const std::vector<std::string> outputs = channel_.TakeTexts();
    if (!model_) return std::unexpected(OrtError{.message = "no model is loaded"});
    return model_->Run(feeds, outputs);
  }

  RunResult<std::vector<OutputValue>> FoldNext() {
    const std::shared_ptr<const File> file = channel_.TakeFile();
    return Fold(*file, channel_.TakeTexts());
  }

  Channel channel_{kChildSocket};
  std::unique_ptr<MeasuringOps> measuring_;
  std::optional<LoadedModel> model_;
};

}  // namespace
}  // namespace whittle::runtime

int main() try {
  if (fcntl(whittle::kChildSocket, F_GETFD) < 0) {
    std::fputs("whittle-runtime: `whittle` and `whittled` start this program; run one of those\n", stderr);
    return EXIT_FAILURE;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A crash must leave no core file with a model in it.
  prctl(PR_SET_DUMPABLE, 0);
  // ONNX Runtime's variables would choose other kernels, and so other bytes. Its telemetry is on unless this is set.
  clearenv();
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  whittle::runtime::Server().Serve();
  return EXIT_FAILURE;
} catch (const std::bad_alloc&) {
  _exit(whittle::runtime::kExitOutOfMemory);
} catch (const std::exception&) {
  _exit(EXIT_FAILURE);
}
