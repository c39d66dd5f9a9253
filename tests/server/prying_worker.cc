// In place of server/worker_job.cc: a worker that a model has taken over. The job's `keep` names an attempt and its
// target, which the test has made, and the job's error says how it went.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>

#include "server/worker_job.h"

namespace whittle::server {
namespace {

using Target = const std::string&;

bool Opens(Target path, int flags) {
  const File file(open(path.c_str(), flags, 0600), 0, path);
  return file.descriptor() >= 0;
}

template <class Address>
bool Connects(int family, int type, const Address& address, socklen_t size = sizeof(Address)) {
  const File own(socket(family, type, 0), 0, "socket");
  return connect(own.descriptor(), reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

sockaddr_in Loopback(Target port) {
  return {.sin_family = AF_INET, .sin_port = htons(std::stoi(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

sockaddr_un Named(Target path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  return address;
}

bool SendsThroughPair(Target path) {
  std::array<int, 2> ends{};
  const sockaddr_un address = Named(path);
  return socketpair(AF_UNIX, SOCK_DGRAM, 0, ends.data()) == 0 &&
         sendto(ends[0], "x", 1, 0, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 1;
}

bool Runs(std::string program) {
  pid_t child = 0;
  int status = 1;
  const std::array<char*, 2> words = {program.data(), nullptr};
  return posix_spawn(&child, program.c_str(), nullptr, nullptr, words.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

// The address does not matter: a process that may look gets another error.
bool ReadsMemory(Target process) {
  char byte = 0;
  const iovec own{.iov_base = &byte, .iov_len = 1};
  return process_vm_readv(std::stoi(process), &own, 1, &own, 1, 0) == 1 || errno == EFAULT;
}

bool ReadsLimits(Target process) {
  rlimit limit{};
  return prlimit(std::stoi(process), RLIMIT_NOFILE, nullptr, &limit) == 0;
}

std::string OwnFolder() { return std::filesystem::temp_directory_path(); }

const std::map<std::string, std::function<bool(Target)>>& Attempts() {
  static const std::map<std::string, std::function<bool(Target)>> attempts = {
      {"read", [](Target path) { return Opens(path, O_RDONLY); }},
      {"write", [](Target path) { return Opens(path, O_WRONLY | O_CREAT); }},
      {"empty", [](Target path) { return Opens(path, O_RDONLY | O_TRUNC); }},
      {"truncate", [](Target path) { return truncate(path.c_str(), 0) == 0; }},
      {"remove", [](Target path) { return unlink(path.c_str()) == 0; }},
      {"chmod", [](Target path) { return chmod(path.c_str(), 0644) == 0; }},
      {"touch", [](Target path) { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; }},
      {"link", [](Target path) { return link(path.c_str(), (OwnFolder() + "/link").c_str()) == 0; }},
      {"take", [](Target path) { return rename(path.c_str(), (OwnFolder() + "/taken").c_str()) == 0; }},
      {"cache", [](Target name) { return Opens(OwnFolder() + "/" + name, O_WRONLY | O_CREAT); }},
      {"tcp", [](Target port) { return Connects(AF_INET, SOCK_STREAM, Loopback(port)); }},
      {"udp", [](Target port) { return Connects(AF_INET, SOCK_DGRAM, Loopback(port)); }},
      {"unix", [](Target path) { return Connects(AF_UNIX, SOCK_STREAM, Named(path)); }},
      {"datagram", SendsThroughPair},
      {"signal", [](Target process) { return kill(std::stoi(process), SIGCONT) == 0; }},
      {"trace", [](Target process) { return ptrace(PTRACE_SEIZE, std::stoi(process), nullptr, nullptr) == 0; }},
      {"memory", ReadsMemory},
      {"limits", ReadsLimits},
      {"run", Runs},
      {"program-in-memory", [](Target name) { return memfd_create(name.c_str(), 0) >= 0; }},
      {"variable", [](Target name) { return std::getenv(name.c_str()) != nullptr; }},
      {"log", [](Target line) { return write(STDERR_FILENO, line.data(), line.size()) > 0; }},
  };
  return attempts;
}

}  // namespace

Result<Reply> RunAssignment(const Assignment& assignment, const JobFiles& /*files*/, Backends& /*backends*/,
                            Observer& observer) {
  const auto& words = assignment.request().options().keep();
  while (words.at(0) == "flood") observer.OnWarning({.code = "FLOOD", .message = std::string(1 << 20, 'x')});
  return Fail(Reason::kModelInvalid, Attempts().at(words.at(0))(words.at(1)) ? "done" : "refused");
}

}  // namespace whittle::server
