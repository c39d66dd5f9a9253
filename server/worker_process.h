#pragma once

#include <sys/types.h>

#include <string>

#include "core/base/error.h"

namespace whittle::server {

struct WorkerProcess {
  pid_t id = 0;
  int socket = -1;  // The caller's to close.
};

// Spawns, and does not fork: gRPC's threads and locks must not be copied. The worker dies with the calling thread.
Result<WorkerProcess> SpawnWorker();

// Kills the process if it still runs, waits for it, and says how it ended, as in "signal 11, Segmentation fault".
std::string Reap(pid_t process);

}  // namespace whittle::server
