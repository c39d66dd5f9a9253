#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/child_process.h"

namespace whittle::server {

// The worker dies with the calling thread.
Result<ChildProcess> SpawnWorker(const char* flag);

// Kills the worker and what it has started, such as a driver's compiler.
void Kill(pid_t worker);

// How a process ended, as in "signal 11, Segmentation fault". Nothing if it still lives: a driver can hold a killed
// process for long.
std::optional<std::string> TryReap(pid_t process);

// Resident memory with that of its children, without the pages that it shares with others, such as those of libraries.
int64_t OwnMemoryOf(pid_t process);

// Keeps other processes of this user from our memory and, by way of /proc, from our open files.
void ShieldProcess();

}  // namespace whittle::server
