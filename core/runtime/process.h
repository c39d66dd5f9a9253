#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/base/child_process.h"
#include "core/runtime/channel.h"

// The folder of Whittle's programs, for a program that lies elsewhere. The CMake package defines it for its users.
extern "C" const char* const whittle_program_folder __attribute__((weak));

namespace whittle::runtime {

// A running whittle-runtime. A model can make ONNX Runtime crash, loop for ever or ask for any amount of memory, and
// there that costs only that run. It dies with the thread that starts it. The outer errors are those of our own
// files.
class Process {
 public:
  // Once a stop is requested, whatever it is doing ends with CANCELLED.
  static Result<std::unique_ptr<Process>> Start(const std::stop_token& stop_token = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // ONNX Runtime's.
  const std::string& version() const { return version_; }
  // Once it is not, nothing more may be asked of it.
  bool is_alive() const { return child_.id != 0; }

  Result<RunResult<>> Load(const ModelFiles& files, const SessionOptions& options);
  // One value for each name. With a scratch file, large ones go there.
  Result<RunResult<std::vector<OutputValue>>> Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                                  Scratch* scratch);
  // By the probes' numbers. Those at the end may be missing.
  Result<RunResult<std::vector<Reading>>> ReadProbes();
  // Runs a model that has no inputs and no data file, within a budget. Large outputs go to the scratch file.
  Result<RunResult<std::vector<OutputValue>>> Fold(const File& model, const std::vector<std::string>& outputs,
                                                   Scratch& scratch);

 private:
  Process(ChildProcess child, const std::stop_token& stop_token);

  Result<RunResult<>> AwaitReply(const OpenDataFile& open_data_file);
  Result<RunResult<std::vector<OutputValue>>> AwaitOutputs(size_t count, Scratch* scratch);
  // Makes sure that it has ended, and says how.
  std::unexpected<OrtError> Reap();
  // What a broken channel means for the caller.
  template <class T = void>
  Result<RunResult<T>> Lose();

  ChildProcess child_;
  Channel channel_;
  std::string version_;
  TakeRows take_rows_;
  std::stop_token stop_token_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace whittle::runtime
