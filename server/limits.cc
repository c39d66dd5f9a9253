#include "server/limits.h"

#include <absl/strings/str_split.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <vector>

#include "rpc/durations.h"

namespace whittle::server {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMiB = int64_t{1} << 20;
constexpr int64_t kGiB = int64_t{1} << 30;

// No limit reads as "max" or -1, and so gives zero or less, as a missing file does.
void ApplyGroup(const fs::path& group, Resources& resources) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) resources.cores = std::min<int64_t>(resources.cores, (quota + period - 1) / period);
  int64_t memory = 0;
  std::ifstream(group / "memory.max") >> memory;
  std::ifstream(group / "memory.limit_in_bytes") >> memory;
  if (memory <= 0 || memory >= resources.memory_bytes) return;
  resources.memory_bytes = memory;
  resources.memory_group = group;
}

template <class Number>
void Default(Number& limit, int64_t value) {
  if (limit == kFromMachine) limit = static_cast<Number>(value);
}

}  // namespace

bool ContainerMemory::IsNearlyFull() const {
  if (group.empty()) return false;
  // The names of both versions of cgroups.
  std::map<std::string, int64_t> bytes;
  std::ifstream lines(fs::path(group) / "memory.stat");
  for (std::string name; lines >> name;) lines >> bytes[name];
  const int64_t held =
      bytes.contains("total_rss") ? bytes["total_rss"] + bytes["total_shmem"] : bytes["anon"] + bytes["shmem"];
  // What the jobs can take between two looks.
  const int64_t margin = std::clamp(limit_bytes / 8, std::min(128 * kMiB, limit_bytes / 4), kGiB);
  return held > limit_bytes - margin;
}

Resources MeasureResources(const fs::path& spool_dir) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const Resources machine{.cores = std::max(CPU_COUNT(&allowed), 1),
                          .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                          .free_disk_bytes = static_cast<int64_t>(fs::space(spool_dir).available),
                          .open_files = static_cast<int64_t>(std::min<rlim_t>(files.rlim_cur, kMiB))};
  Resources resources = WithinCgroups(machine, "/proc/self/cgroup", "/sys/fs/cgroup");
  // Such a spool is memory too.
  if (struct statfs spool{}; statfs(spool_dir.c_str(), &spool) == 0 && spool.f_type == TMPFS_MAGIC)
    resources.free_disk_bytes = std::min(resources.free_disk_bytes, resources.memory_bytes / 2);
  return resources;
}

Resources WithinCgroups(Resources resources, const fs::path& membership, const fs::path& mounts) {
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    // As in "0::/a/b" and "4:cpu,cpuacct:/a/b". In a container, the mount itself may be the process's group.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    fs::path group = mounts / fields[1];
    ApplyGroup(group, resources);
    for (const fs::path& step : fs::path(fields[2]).relative_path()) ApplyGroup(group /= step, resources);
  }
  return resources;
}

// The workers share three quarters of the memory. The rest is for the server's buffers.
Result<Limits> FitToMachine(Limits limits, const Resources& resources) {
  const int64_t memory = resources.memory_bytes;
  limits.container = {.group = resources.memory_group, .limit_bytes = memory};
  limits.open_files = resources.open_files;
  Default(limits.workers, std::clamp<int64_t>(memory / kGiB, 1, resources.cores));
  Default(limits.job_memory_bytes, memory / 4 * 3 / limits.workers);
  Default(limits.queue_length, std::clamp<int64_t>(memory / (64 * kMiB), 8, 256));
  // Half of the descriptors are for connections. Each call has three files, and a worker a socket and a spare's.
  constexpr int64_t kOwnFiles = 32;
  const int64_t places = (resources.open_files / 2 - kOwnFiles - int64_t{2} * limits.workers) / 3;
  limits.queue_length = static_cast<int>(std::clamp<int64_t>(places - limits.workers, 0, limits.queue_length));
  Default(limits.jobs_per_caller, limits.workers + limits.queue_length - limits.queue_length / 4);
  Default(limits.inline_total_bytes, std::max(std::min(memory / 16, 2 * kGiB), limits.inline_bytes));
  Default(limits.inline_bytes, std::min(256 * kMiB, limits.inline_total_bytes));
  Default(limits.spool_bytes, resources.free_disk_bytes / 10 * 9);
  if (limits.inline_bytes > std::min(limits.inline_total_bytes, kGiB)) {
    return Fail(Reason::kOptionInvalid, limits.inline_bytes > kGiB
                                            ? "--max-inline is past 1GiB; give less, and stream larger models"
                                            : "--max-inline is past --max-inline-total; raise that too");
  }
  return limits;
}

v1::Limits ToProto(const Limits& limits) {
  v1::Limits proto;
  proto.set_workers(limits.workers);
  proto.set_queue_length(limits.queue_length);
  proto.set_jobs_per_caller(limits.jobs_per_caller);
  proto.set_files(limits.files);
  proto.set_nodes(limits.nodes);
  proto.set_nesting(limits.nesting);
  proto.set_upload_bytes(limits.upload_bytes);
  proto.set_inline_bytes(limits.inline_bytes);
  proto.set_inline_total_bytes(limits.inline_total_bytes);
  proto.set_spool_bytes(limits.spool_bytes);
  proto.set_job_memory_bytes(limits.job_memory_bytes);
  *proto.mutable_job_time() = whittle::ToProto(limits.job_time);
  *proto.mutable_upload_stall() = whittle::ToProto(limits.upload_stall);
  *proto.mutable_download_stall() = whittle::ToProto(limits.download_stall);
  *proto.mutable_drain_time() = whittle::ToProto(limits.drain_time);
  return proto;
}

}  // namespace whittle::server
