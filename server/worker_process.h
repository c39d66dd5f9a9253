#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "core/base/child_process.h"
#include "core/base/file.h"
#include "server/config.h"

namespace whittle::server {

// The server's child processes. Each has a folder of its own in the spool, where drivers keep the kernels that they
// build, and which goes with it. Safe on any thread.
class WorkerProcesses {
 public:
  // Clears away the folders of servers that were killed. `config` must outlive it.
  explicit WorkerProcesses(const Config& config);
  WorkerProcesses(const WorkerProcesses&) = delete;
  WorkerProcesses& operator=(const WorkerProcesses&) = delete;
  ~WorkerProcesses();

  // The worker dies with the calling thread.
  Result<ChildProcess> Spawn(const char* role);

  // How a worker ended, as in "signal 11, Segmentation fault". Nothing if it still lives: a driver can hold a killed
  // process for long.
  std::optional<std::string> TryReap(pid_t worker);

  // Kills a worker whose end nobody waits for.
  void Abandon(pid_t worker);
  // Reaps those, and what killed workers had started, which the server inherits as process 1 of a container.
  void ReapOrphans();

 private:
  std::optional<std::string> TryReapLocked(pid_t worker);

  const Config& config_;
  std::filesystem::path root_;
  std::unique_ptr<File> root_lock_;
  std::mutex mutex_;
  std::map<pid_t, std::filesystem::path> folders_;
  std::set<pid_t> abandoned_;
  int64_t spawned_ = 0;
};

// Kills the worker and what it has started, such as a driver's compiler.
void Kill(pid_t worker);

// Resident memory with that of its children, without the pages that it shares with others, such as those of libraries.
int64_t OwnMemoryOf(pid_t process);

// Keeps other processes of this user from our memory and, by way of /proc, from our open files.
void ShieldProcess();

}  // namespace whittle::server
