#include "server/device_monitor.h"

#include <boost/asio/io_context.hpp>

#include <algorithm>

#include "core/base/cancellation.h"
#include "server/log.h"
#include "server/worker_link.h"

namespace whittle::server {
namespace {

using namespace std::chrono_literals;

constexpr Milliseconds kUsualPause = 30s;
constexpr Milliseconds kFirstPauseAfterLoss = 1s;
constexpr auto kMaxProbeLength = 1min;

int64_t CountOfKind(const v1::GetCapabilitiesResponse& capabilities, bool is_gpu) {
  return std::ranges::count(capabilities.devices(), is_gpu, &v1::OpenClDevice::gpu);
}

// Empty if the worker dies or hangs, as it may in a broken driver.
v1::GetCapabilitiesResponse ReadProbe(int socket, const std::stop_token& stop) {
  boost::asio::io_context context;
  const auto link = std::make_shared<WorkerLink>(context, socket);
  v1::GetCapabilitiesResponse found;
  const auto end = [&] { context.stop(); };
  const auto take = [&](const Reply& reply) {
    found = reply.ready();
    end();
  };
  link->Listen(take, end);
  const std::stop_callback on_stop(stop, end);
  context.run_for(kMaxProbeLength);
  link->Close();
  return found;
}

}  // namespace

DeviceMonitor::DeviceMonitor(WorkerProcesses& processes, const v1::GetCapabilitiesResponse& at_start,
                             std::function<void()> on_return)
    : processes_(processes),
      expects_gpu_(CountOfKind(at_start, /*is_gpu=*/true) > 0),
      expected_devices_(CountOfKind(at_start, expects_gpu_)),
      is_relied_on_(at_start.default_device() == v1::DEVICE_OPENCL ||
                    (expects_gpu_ && at_start.default_device() != v1::DEVICE_CPU)),
      on_return_(std::move(on_return)),
      thread_([this](const std::stop_token& stop) { Watch(stop); }) {}

bool DeviceMonitor::is_lost() const {
  const std::scoped_lock lock(mutex_);
  return is_lost_;
}

bool DeviceMonitor::StartedWith(v1::Device device) const {
  return device == v1::DEVICE_OPENCL ? expected_devices_ > 0 : device == v1::DEVICE_GPU && expects_gpu_;
}

Result<> DeviceMonitor::Check(v1::Device device) const {
  if (!StartedWith(device) || !is_lost()) return {};
  return Fail(Reason::kDeviceLost, "this server has lost its OpenCL device; try again, or use --device cpu");
}

int64_t DeviceMonitor::RequestProbe() {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  return ++requests_;
}

bool DeviceMonitor::AwaitProbe(int64_t number, Milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return requests_served_ >= number; });
}

void DeviceMonitor::Watch(const std::stop_token& stop) {
  Milliseconds pause_while_lost = kFirstPauseAfterLoss;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const bool is_requested = changed_.wait_for(lock, stop, is_lost_ ? pause_while_lost : kUsualPause,
                                                [&] { return requests_ > requests_served_; });
    if (stop.stop_requested() || !(is_requested || is_lost_ || is_relied_on_)) continue;
    const int64_t requests = requests_;
    pause_while_lost = is_lost_ ? std::min(2 * pause_while_lost, kUsualPause) : kFirstPauseAfterLoss;
    lock.unlock();
    if (const std::optional<bool> works = DevicesWork(stop)) Note(*works);
    lock.lock();
    requests_served_ = requests;
    changed_.notify_all();
  }
}

std::optional<bool> DeviceMonitor::DevicesWork(const std::stop_token& stop) try {
  const Result<ChildProcess> probe = processes_.Spawn(kProbingRole);
  if (!probe) return std::nullopt;
  const bool works = CountOfKind(ReadProbe(probe->socket, stop), expects_gpu_) >= expected_devices_;
  processes_.Abandon(probe->id);
  return stop.stop_requested() ? std::nullopt : std::optional(works);
} catch (const boost::system::system_error&) {
  return std::nullopt;
}

void DeviceMonitor::Note(bool devices_work) {
  if (is_lost() != devices_work) return;
  Log(devices_work ? "the OpenCL device is back" : "the OpenCL device is lost: it is gone, or runs no kernel");
  // First, so that no job meets a worker that still misses it.
  if (devices_work) on_return_();
  const std::scoped_lock lock(mutex_);
  is_lost_ = !devices_work;
}

}  // namespace whittle::server
