#include "server/worker_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <ranges>

#include "server/worker_protocol.h"

namespace whittle::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRootPrefix = ".whittled-";

// Null if another process holds it.
std::unique_ptr<File> LockFolder(const fs::path& path) {
  auto folder = std::make_unique<File>(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), 0, path);
  return flock(folder->descriptor(), LOCK_EX | LOCK_NB) == 0 ? std::move(folder) : nullptr;
}

void ClearAbandonedRoots(const fs::path& spool_dir) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(spool_dir, ignored)) {
    if (!entry.path().filename().string().starts_with(kRootPrefix)) continue;
    if (const auto lock = LockFolder(entry)) fs::remove_all(entry, ignored);
  }
}

// The server's other variables may hold secrets.
std::vector<std::string> EnvironmentFor(const fs::path& folder) {
  constexpr auto kOfLoadersAndDrivers = std::to_array<std::string_view>(
      {"PATH=", "LD_LIBRARY_PATH=", "GLIBC_TUNABLES=", "MALLOC_", "WHITTLE_OPENCL_", "OCL_", "OPENCL_", "POCL_",
       "CUDA_", "NVIDIA_", "GPU_", "HIP_", "HSA_", "ROCR_", "RUSTICL_", "ZE_"});
  // Of two entries with one name, the first counts.
  std::vector<std::string> variables;
  for (const char* name : {"HOME", "TMPDIR", "XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"})
    variables.push_back(fmt::format("{}={}", name, folder.string()));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto starts_entry = [&](std::string_view start) { return std::string_view(*entry).starts_with(start); };
    if (std::ranges::any_of(kOfLoadersAndDrivers, starts_entry)) variables.emplace_back(*entry);
  }
  return variables;
}

}  // namespace

WorkerProcesses::WorkerProcesses(const Config& config) : config_(config) {
  ClearAbandonedRoots(config.spool_dir);
  std::string root = fs::absolute(config.spool_dir) / fmt::format("{}XXXXXX", kRootPrefix);
  if (mkdtemp(root.data()) == nullptr) throw std::runtime_error(FailFromErrno("create", root).error().message);
  root_ = root;
  root_lock_ = LockFolder(root_);
}

WorkerProcesses::~WorkerProcesses() {
  for (const pid_t worker : std::views::keys(folders_)) Kill(worker);
  for (const pid_t worker : std::views::keys(folders_)) waitpid(worker, nullptr, 0);
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

// Ctrl-C, and systemd's SIGTERM to every process of a service, ask the server to finish its jobs. They do not reach a
// child. The path stays our own program even after an upgrade has replaced its file. A worker has no way into the log.
Result<ChildProcess> WorkerProcesses::Spawn(const char* role) {
  const std::scoped_lock lock(mutex_);
  const fs::path folder = root_ / std::to_string(++spawned_);
  // On a full disk it does without.
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  Result<ChildProcess> worker =
      whittle::Spawn({.program = "/proc/self/exe",
                      .words = {"whittled", role, config_.has_sandbox ? kConfined : kUnconfined},
                      .has_own_group = true,
                      .is_silent = true,
                      .environment = EnvironmentFor(folder)});
  if (worker) folders_[worker->id] = folder;
  if (!worker) fs::remove(folder, ignored);
  return worker;
}

std::optional<std::string> WorkerProcesses::TryReap(pid_t worker) {
  const std::scoped_lock lock(mutex_);
  return TryReapLocked(worker);
}

std::optional<std::string> WorkerProcesses::TryReapLocked(pid_t worker) {
  int status = 0;
  if (waitpid(worker, &status, WNOHANG) == 0) return std::nullopt;
  std::error_code ignored;
  fs::remove_all(folders_.extract(worker).mapped(), ignored);
  return DescribeEnding(status);
}

void WorkerProcesses::Abandon(pid_t worker) {
  Kill(worker);
  const std::scoped_lock lock(mutex_);
  abandoned_.insert(worker);
}

void WorkerProcesses::ReapOrphans() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(abandoned_, [&](pid_t worker) { return TryReapLocked(worker).has_value(); });
  // A worker's status is left for its owner, and the orphans behind it for the next time.
  for (siginfo_t ended{}; waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0; ended = {}) {
    if (ended.si_pid == 0 || folders_.contains(ended.si_pid)) break;
    waitpid(ended.si_pid, nullptr, 0);
  }
}

void Kill(pid_t worker) { kill(-worker, SIGKILL); }

int64_t OwnMemoryOf(pid_t process) {
  int64_t size = 0;
  int64_t resident = 0;
  int64_t shared = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> size >> resident >> shared;
  int64_t bytes = (resident - shared) * sysconf(_SC_PAGESIZE);
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", process));
  for (pid_t child = 0; children >> child;) bytes += OwnMemoryOf(child);
  return bytes;
}

void ShieldProcess() { prctl(PR_SET_DUMPABLE, 0); }

}  // namespace whittle::server
