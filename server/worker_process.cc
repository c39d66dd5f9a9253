#include "server/worker_process.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

namespace whittle::server {

// Ctrl-C, and systemd's SIGTERM to every process of a service, ask the server to finish its jobs. They do not reach a
// child. The path stays our own program even after an upgrade has replaced its file.
Result<ChildProcess> SpawnWorker(const char* flag) {
  return Spawn({.program = "/proc/self/exe", .words = {"whittled", flag}, .has_own_group = true});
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

std::optional<std::string> TryReap(pid_t process) {
  int status = 0;
  if (waitpid(process, &status, WNOHANG) == 0) return std::nullopt;
  return DescribeEnding(status);
}

}  // namespace whittle::server
