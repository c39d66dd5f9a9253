#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace whittle {

// Where a child finds its end of the socket. It gets no other descriptor past the standard streams.
inline constexpr int kChildSocket = 3;

struct ChildProcess {
  pid_t id = 0;
  int socket = -1;  // The caller's to close.
};

struct SpawnRequest {
  std::string program;
  std::vector<std::string> words;  // The first is the name that it goes by.
  // Then it can be killed together with all that it starts.
  bool has_own_group = false;
  // Its standard streams lead nowhere.
  bool is_silent = false;
  // As in "NAME=VALUE". By default it gets ours.
  std::optional<std::vector<std::string>> environment;
};

// Spawns, and never forks: the child must get none of our memory, threads or locks. It has SIGINT and SIGTERM blocked,
// since it is its parent's business to end it.
Result<ChildProcess> Spawn(SpawnRequest request);

// The list that exec takes, which ends with a null pointer. It points into the words.
std::vector<char*> PointersTo(std::vector<std::string>& words);

// A status from waitpid, as in "signal 11, Segmentation fault".
std::string DescribeEnding(int status);

}  // namespace whittle
