#include "core/fold/backends.h"

#include <algorithm>

#include "core/base/environment.h"
#include "core/base/text.h"
#include "kernels/cpu/cpu_backend.h"

namespace whittle {
namespace {

// A GPU pays only for plans that do much more than move their data, and enough to cover loading its driver.
bool PaysForTransfer(const kernels::Plan& plan) {
  constexpr double kMinWork = 1e9;
  constexpr double kMinWorkPerElementMoved = 32;
  double work = 0;
  double moved = 0;
  for (const kernels::Step& step : plan.steps) {
    (std::holds_alternative<kernels::Load>(step.primitive) ? moved : work) += kernels::WorkOf(step);
  }
  for (const kernels::StepId result : plan.results) moved += static_cast<double>(plan.steps[result].count);
  return work >= kMinWork && work >= kMinWorkPerElementMoved * moved;
}

Result<kernels::OpenClOptions> OptionsFromEnvironment() {
  kernels::OpenClOptions options;
  if (!EnvironmentVariable("HOME").empty())
    options.cache_folder = EnvironmentVariable("HOME") + "/.cache/whittle/opencl";
  if (!EnvironmentVariable("XDG_CACHE_HOME").empty())
    options.cache_folder = EnvironmentVariable("XDG_CACHE_HOME") + "/whittle/opencl";
  if (const std::string size = EnvironmentVariable("WHITTLE_OPENCL_MAX_BUFFER"); !size.empty()) {
    options.largest_buffer_bytes = ParseBytes(size);
    if (!options.largest_buffer_bytes)
      return Fail(Reason::kOptionInvalid, "WHITTLE_OPENCL_MAX_BUFFER is no size; give one such as 512MiB");
  }
  return options;
}

}  // namespace

Backends::Backends() : cpu_(kernels::MakeCpuBackend()) {}

const std::vector<kernels::OpenClDevice>& Backends::devices() {
  if (!devices_) devices_ = kernels::FindOpenClDevices();
  return *devices_;
}

Result<kernels::Backend*> Backends::Demand(Device device) {
  if (devices().empty() || (device == Device::kGpu && !devices().front().is_gpu)) {
    return Fail(Reason::kDeviceUnavailable,
                std::string(device == Device::kGpu ? "no GPU" : "no device") +
                    " with OpenCL and double precision was found; install its driver, or use --device cpu");
  }
  if (!opencl_) {
    const auto equals = std::ranges::count(devices(), devices().front().is_gpu, &kernels::OpenClDevice::is_gpu);
    auto made = kernels::MakeOpenClBackend(devices()[seat_ % equals], WHITTLE_TRY(OptionsFromEnvironment()));
    if (!made) return Fail(Reason::kDeviceUnavailable, Printable(made.error().message) + "; use --device cpu");
    opencl_ = std::move(*made);
  }
  return opencl_.get();
}

void Backends::DropOpenCl() {
  opencl_.reset();
  has_device_failed_ = true;
}

Result<kernels::Backend*> Backends::Place(const kernels::Plan& plan, Device device) {
  if (device == Device::kOpenCl || device == Device::kGpu) return Demand(device);
  if (device != Device::kAuto || !PaysForTransfer(plan)) return cpu_.get();
  return expects_gpu_ || (!devices().empty() && devices().front().is_gpu) ? Demand(Device::kGpu) : cpu_.get();
}

Result<> Backends::TryOpenCl() {
  constexpr int64_t kCount = 16;
  const auto read_zeros = [](int64_t /*offset*/, std::span<std::byte> block) {
    std::ranges::fill(block, std::byte{0});
    return true;
  };
  const kernels::Plan plan{
      .steps = {{.type = kernels::kF32, .count = kCount, .primitive = kernels::Load{.read = read_zeros}},
                {.type = kernels::kF64, .count = kCount, .primitive = kernels::Cast{.from = 0}}},
      .results = {1}};
  const auto ran =
      WHITTLE_TRY(Demand(Device::kOpenCl))->Run(plan, [](size_t /*result*/, auto /*block*/) { return true; });
  return ran ? Result<>() : Fail(Reason::kDeviceUnavailable, Printable(ran.error().message));
}

}  // namespace whittle
