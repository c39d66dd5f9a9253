#include "core/fold/plan_executor.h"

#include "core/base/cancellation.h"
#include "core/base/text.h"
#include "core/tensor/tensor.h"

namespace whittle {
namespace {

using Kind = kernels::Failure::Kind;

// Gathers the blocks of a plan's results: small results in memory, and the others in the scratch file.
class Collector {
 public:
  Collector(const kernels::Plan& plan, Scratch& scratch)
      : plan_(plan), scratch_(scratch), results_(plan.results.size()) {}

  bool Take(size_t result, std::span<const std::byte> block) {
    const kernels::Step& step = plan_.steps[plan_.results[result]];
    const bool is_small = step.count <= kSmallElements;
    if (is_small) {
      small_.append(reinterpret_cast<const char*>(block.data()), block.size());
    } else {
      status_ = scratch_.Append(block);
    }
    received_ += std::ssize(block);
    if (received_ == step.bytes() && status_) {
      results_[result] = is_small ? Bytes(std::exchange(small_, {})) : scratch_.Last(received_);
      received_ = 0;
    }
    return status_.has_value();
  }

  const Result<>& status() const { return status_; }
  std::vector<Bytes>& results() { return results_; }

 private:
  const kernels::Plan& plan_;
  Scratch& scratch_;
  std::vector<Bytes> results_;
  std::string small_;
  int64_t received_ = 0;
  Result<> status_;
};

}  // namespace

PlanExecutor::PlanExecutor(Backends& backends, Interpreter& interpreter, Device device, std::shared_ptr<File> scratch,
                           Observer& observer, std::stop_token stop_token)
    : backends_(backends),
      interpreter_(interpreter),
      device_(device),
      scratch_(std::move(scratch)),
      observer_(observer),
      stop_token_(std::move(stop_token)) {}

Result<PlanExecutor::Outcome> PlanExecutor::Run(const kernels::Plan& plan, int64_t nodes) {
  const Result<kernels::Backend*> backend = backends_.Place(plan, device_);
  if (!backend && device_ == Device::kAuto && backend.error().reason == Reason::kDeviceUnavailable) {
    backends_.DropOpenCl();
    return GiveUpDevice("the GPU is gone, or cannot be opened", plan, nodes);
  }
  Outcome outcome = WHITTLE_TRY(RunOn(*WHITTLE_TRY(backend), plan, nodes));
  if (outcome || outcome.error().kind == Kind::kData) return outcome;
  if (outcome.error().kind == Kind::kDevice) {
    const std::string cause = "the OpenCL device failed: " + Printable(outcome.error().message);
    backends_.DropOpenCl();
    if (device_ == Device::kAuto) return GiveUpDevice(cause, plan, nodes);
    return Fail(Reason::kDeviceUnavailable, cause + "; use --device cpu");
  }
  if (device_ != Device::kAuto) return outcome;
  if (!std::exchange(has_warned_of_size_, true))
    observer_.OnWarning(
        {.code = "DEVICE_TOO_SMALL", .message = "some weights do not fit the GPU, so the CPU computes them"});
  return RunOn(backends_.cpu(), plan, nodes);
}

Result<PlanExecutor::Outcome> PlanExecutor::GiveUpDevice(const std::string& cause, const kernels::Plan& plan,
                                                         int64_t nodes) {
  observer_.OnWarning({.code = "DEVICE_FAILED", .message = cause + "; the CPU does the rest"});
  device_ = Device::kCpu;
  return RunOn(backends_.cpu(), plan, nodes);
}

Result<Interpreter::Outcome> PlanExecutor::Interpret(const Model& model, int64_t nodes) {
  const Stopwatch stopwatch;
  Interpreter::Outcome outcome = WHITTLE_TRY(interpreter_.Run(model));
  if (!outcome) return outcome;
  FoldStatistics run{.backend = "onnxruntime", .device_name = "host", .nodes = nodes, .duration = stopwatch.elapsed()};
  for (const Tensor& result : *outcome) run.bytes += result.byte_size();
  Accumulate(statistics_, run);
  return outcome;
}

Result<PlanExecutor::Outcome> PlanExecutor::RunOn(kernels::Backend& backend, const kernels::Plan& plan, int64_t nodes) {
  const Stopwatch stopwatch;
  Collector collector(plan, scratch_);
  const auto ran = backend.Run(
      plan, [&](size_t result, std::span<const std::byte> block) { return collector.Take(result, block); },
      stop_token_);
  WHITTLE_TRY(CheckNotCancelled(stop_token_));
  WHITTLE_TRY(collector.status());
  if (!ran && ran.error().kind == Kind::kHost) {
    return Fail(Reason::kIoError,
                "the model's weights could not be read; check that nothing else is changing its files");
  }
  if (!ran) return Outcome(std::unexpect, ran.error());

  FoldStatistics run{.backend = backend.name(), .device_name = Printable(backend.device_name()), .nodes = nodes};
  for (const Bytes& result : collector.results()) run.bytes += result.size();
  run.duration = stopwatch.elapsed();
  Accumulate(statistics_, run);
  return std::move(collector.results());
}

}  // namespace whittle
