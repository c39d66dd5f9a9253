// The limits that follow the machine.
#pragma once

#include <cstdint>
#include <filesystem>

#include "core/base/error.h"
#include "server/config.h"
#include "whittle/v1/service.pb.h"

namespace whittle::server {

// What this process may use.
struct Resources {
  int cores = 1;
  int64_t memory_bytes = 0;
  int64_t free_disk_bytes = 0;
  int64_t open_files = 1 << 20;
  std::filesystem::path memory_group;  // The cgroup that sets `memory_bytes`, if one does.
};

// The machine's, as far as the process's cgroups allow.
Resources MeasureResources(const std::filesystem::path& spool_dir);

// Lowers the resources to the limits of a process's cgroups, of either version, and of those above them.
// `membership` is its /proc/PID/cgroup, and `mounts` is /sys/fs/cgroup.
Resources WithinCgroups(Resources resources, const std::filesystem::path& membership,
                        const std::filesystem::path& mounts);

// Fills in each limit that is kFromMachine.
Result<Limits> FitToMachine(Limits limits, const Resources& resources);

v1::Limits ToProto(const Limits& limits);

}  // namespace whittle::server
