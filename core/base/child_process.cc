#include "core/base/child_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/base/file.h"

namespace whittle {
namespace {

// Returns an errno value.
int SpawnWith(SpawnRequest& request, int socket, pid_t& process) {
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, kChildSocket);
  posix_spawn_file_actions_addclosefrom_np(&actions, kChildSocket + 1);
  for (int stream = 0; request.is_silent && stream <= STDERR_FILENO; ++stream)
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);

  posix_spawnattr_t attributes{};
  sigset_t blocked{};
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  sigaddset(&blocked, SIGINT);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | (request.has_own_group ? POSIX_SPAWN_SETPGROUP : 0));

  const std::vector<char*> arguments = PointersTo(request.words);
  const std::vector<char*> variables = request.environment ? PointersTo(*request.environment) : std::vector<char*>();
  const int error = posix_spawnp(&process, request.program.c_str(), &actions, &attributes, arguments.data(),
                                 request.environment ? variables.data() : environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

Result<ChildProcess> Spawn(SpawnRequest request) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    return FailFromErrno("start", request.words.front());
  ChildProcess child{.socket = sockets[0]};
  const int error = SpawnWith(request, sockets[1], child.id);
  close(sockets[1]);
  if (error == 0) return child;
  close(child.socket);
  errno = error;
  return FailFromErrno("start", request.words.front());
}

std::vector<char*> PointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string DescribeEnding(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exit status {}", WEXITSTATUS(status));
  const char* description = sigdescr_np(WTERMSIG(status));
  return fmt::format("signal {}, {}", WTERMSIG(status), description == nullptr ? "unknown" : description);
}

}  // namespace whittle
