#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "server/worker_process.h"
#include "whittle/v1/service.pb.h"

namespace whittle::server {

// Knows whether the OpenCL devices that the server started with still work. It asks a fresh process to run a kernel on
// each: now and then where jobs rely on them, and whenever a job has had trouble. Safe on any thread.
class DeviceMonitor {
 public:
  // `on_return` is called when lost devices are back.
  DeviceMonitor(WorkerProcesses& processes, const v1::GetCapabilitiesResponse& at_start,
                std::function<void()> on_return);

  bool expects_gpu() const { return expects_gpu_; }
  bool is_lost() const;
  // Whether the server started with the device that this demands.
  bool StartedWith(v1::Device device) const;
  // DEVICE_LOST if a job demands a device that the server had and has lost.
  Result<> Check(v1::Device device) const;

  // Gives a number by which to await it.
  int64_t RequestProbe();
  // False if it has not ended in this time.
  bool AwaitProbe(int64_t number, Milliseconds patience);

 private:
  void Watch(const std::stop_token& stop);
  // Nothing if no process could be asked.
  std::optional<bool> DevicesWork(const std::stop_token& stop);
  void Note(bool devices_work);

  WorkerProcesses& processes_;
  bool expects_gpu_;
  int64_t expected_devices_;
  bool is_relied_on_;
  std::function<void()> on_return_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_lost_ = false;
  int64_t requests_ = 0;
  int64_t requests_served_ = 0;
  std::jthread thread_;
};

}  // namespace whittle::server
