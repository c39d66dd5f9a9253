#pragma once

#include <expected>
#include <memory>
#include <string>
#include <vector>

#include "kernels/api/backend.h"

namespace whittle::kernels {

struct OpenClDevice {
  std::string name;
  bool is_gpu = false;
  void* id = nullptr;  // The cl_device_id, whose header stays out of this one.
};

// The devices that compute as the CPU does, GPUs first. That takes doubles, denormals, and correctly
// rounded division and square root. The first call loads the drivers, in about 100 ms.
std::vector<OpenClDevice> FindOpenClDevices();

// Keeps a plan's intermediates on the device. Programs are built on first use.
std::expected<std::unique_ptr<Backend>, Failure> MakeOpenClBackend(const OpenClDevice& device);

}  // namespace whittle::kernels
