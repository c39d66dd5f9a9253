#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/child_process.h"
#include "core/runtime/channel.h"

// The folder of Whittle's programs, for a program that lies elsewhere. The CMake package defines it for its users.
extern "C" const char* const whittle_program_folder __attribute__((weak));

namespace whittle::runtime {

// A running whittle-runtime. A model can make ONNX Runtime crash, loop for ever or ask for any amount of memory, and
// there that costs only its answer. It dies with the thread that starts it. The outer errors are those of our own
// files.
class Process {
 public:
  static Result<std::unique_ptr<Process>> Start();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // ONNX Runtime's.
  const std::string& version() const { return version_; }
  // Once it is not, nothing more may be asked of it.
  bool is_alive() const { return child_.id != 0; }

  Result<RunResult<>> Load(const ModelFiles& files, const SessionOptions& options);
  // One answer for each name.
  Result<RunResult<std::vector<Answer>>> Run(const Feeds& feeds, const std::vector<std::string>& outputs);
  // Runs a model that has no inputs and no data file, within a budget. Large answers go to the scratch file.
  Result<RunResult<std::vector<Answer>>> Fold(const File& model, const std::vector<std::string>& outputs,
                                              Scratch& scratch);

 private:
  explicit Process(ChildProcess child) : child_(child), channel_(child.socket) {}

  Result<RunResult<>> AwaitReply(const OpenDataFile& open_data_file);
  Result<RunResult<std::vector<Answer>>> AwaitAnswers(size_t count, Scratch* scratch);
  // Makes sure that it has ended, and says how.
  std::unexpected<OrtError> Reap();

  ChildProcess child_;
  Channel channel_;
  std::string version_;
};

}  // namespace whittle::runtime
