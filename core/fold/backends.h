#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/api/options.h"
#include "core/base/error.h"
#include "kernels/api/backend.h"
#include "kernels/opencl/opencl_backend.h"

namespace whittle {

// The back ends of a process. They outlive a job, so that a worker builds each kernel once.
// OpenCL is loaded only when something asks for it.
class Backends {
 public:
  Backends();

  kernels::Backend& cpu() { return *cpu_; }
  const std::vector<kernels::OpenClDevice>& devices();

  // The back end that kOpenCl or kGpu demands.
  Result<kernels::Backend*> Demand(Device device);

  // Where a plan should run. Under kAuto that depends on its size and the machine's devices, never on timing. It then
  // fails only if the machine has a GPU, or should have one, and that cannot be used.
  Result<kernels::Backend*> Place(const kernels::Plan& plan, Device device);

  // Runs a small kernel on the first OpenCL device, since a driver may list one that no longer works.
  Result<> TryOpenCl();

  // The machine had a GPU when the server started.
  void ExpectGpu() { expects_gpu_ = true; }

  // Processes with different numbers take different devices, as far as there are several of the best kind.
  void SetSeat(int seat) { seat_ = seat; }

  // After a device failure: the next use starts with a new context.
  void DropOpenCl();
  // Some drivers recover only in a new process.
  bool has_device_failed() const { return has_device_failed_; }

 private:
  std::unique_ptr<kernels::Backend> cpu_;
  std::unique_ptr<kernels::Backend> opencl_;
  std::optional<std::vector<kernels::OpenClDevice>> devices_;
  int seat_ = 0;
  bool expects_gpu_ = false;
  bool has_device_failed_ = false;
};

}  // namespace whittle
