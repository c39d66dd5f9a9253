#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/process.h"

namespace whittle::runtime {

// A model in ONNX Runtime, on the CPU and in a process of its own. The outer errors are those of our own files and
// programs.
class Session {
 public:
  static Result<RunResult<Session>> Load(ModelFiles files, SessionOptions options);

  const std::string& runtime_version() const { return process_->version(); }
  // One value for each name. After a crash the model is loaded again, since other inputs may work. With a scratch file,
  // large values go there.
  Result<RunResult<std::vector<OutputValue>>> Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                                  Scratch* scratch = nullptr);
  // For a model that is measured: what its probes have seen in the runs that succeeded, since it was last loaded.
  Result<RunResult<std::vector<Reading>>> ReadProbes() { return process_->ReadProbes(); }

 private:
  Session(ModelFiles files, SessionOptions options) : files_(std::move(files)), options_(std::move(options)) {}

  Result<RunResult<>> Start();

  ModelFiles files_;
  SessionOptions options_;
  std::unique_ptr<Process> process_;
};

}  // namespace whittle::runtime
