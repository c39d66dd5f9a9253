#pragma once

#include <expected>
#include <stop_token>
#include <string>
#include <vector>

#include "core/api/report.h"
#include "core/fold/backends.h"
#include "core/fold/interpreter.h"
#include "core/tensor/bytes.h"

namespace whittle {

// Runs a job's plans on the right back end, stores their results and keeps count.
class PlanExecutor {
 public:
  // The bytes of each result, or the step that could not be computed.
  using Outcome = std::expected<std::vector<Bytes>, kernels::Failure>;

  PlanExecutor(Backends& backends, Interpreter& interpreter, Device device, std::shared_ptr<File> scratch,
               Observer& observer, std::stop_token stop_token);

  // `nodes` is how many nodes the plan stands for. An error ends the job.
  Result<Outcome> Run(const kernels::Plan& plan, int64_t nodes);
  Result<Interpreter::Outcome> Interpret(const Model& model, int64_t nodes);

  // What has run since the last call.
  std::vector<FoldStatistics> TakeStatistics() { return std::exchange(statistics_, {}); }

 private:
  Result<Outcome> GiveUpDevice(const std::string& cause, const kernels::Plan& plan, int64_t nodes);
  Result<Outcome> RunOn(kernels::Backend& backend, const kernels::Plan& plan, int64_t nodes);

  Backends& backends_;
  Interpreter& interpreter_;
  Device device_;
  bool has_warned_of_size_ = false;
  Scratch scratch_;
  Observer& observer_;
  std::stop_token stop_token_;
  std::vector<FoldStatistics> statistics_;
};

}  // namespace whittle
