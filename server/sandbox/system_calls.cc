#include "server/sandbox/system_calls.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <initializer_list>
#include <memory>
#include <string>

#include "core/base/error.h"

namespace whittle::server {
namespace {

// Landlock decides which files these reach, and which processes get a signal. It does not watch changes to a file's
// mode, owner, times or attributes, so those calls are missing.
constexpr std::string_view kAlwaysAllowed =
    // Memory
    "brk get_mempolicy madvise mbind membarrier mincore mlock mmap mprotect mremap msync munlock munmap "
    "set_mempolicy "
    // Open files
    "close close_range copy_file_range dup dup2 dup3 epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_wait "
    "eventfd2 "
    "fadvise64 fallocate fcntl fdatasync flock fstat fstatfs fsync ftruncate getdents64 ioctl lseek pipe pipe2 poll "
    "ppoll "
    "pread64 preadv pselect6 pwrite64 pwritev read readv select sendfile splice timerfd_create timerfd_settime write "
    "writev "
    // The sockets to the server and to whittle-runtime
    "getsockopt recvfrom recvmsg sendmsg sendto setsockopt shutdown "
    // Paths
    "access chdir faccessat faccessat2 getcwd lstat mkdir mkdirat newfstatat readlink readlinkat rename renameat "
    "renameat2 "
    "rmdir stat statfs statx umask unlink unlinkat "
    // Threads and children
    "arch_prctl execve exit exit_group fork futex prctl rseq sched_yield set_robust_list set_tid_address vfork wait4 "
    "waitid "
    // Signals and time
    "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday kill nanosleep restart_syscall "
    "rt_sigaction "
    "rt_sigprocmask rt_sigreturn rt_sigtimedwait setitimer sigaltstack tgkill time times "
    // Questions
    "getcpu getegid geteuid getgid getpid getppid getrandom getrlimit getrusage gettid getuid sched_get_priority_max "
    "sched_get_priority_min sched_getaffinity sysinfo uname";

class Filter {
 public:
  // Where all conditions hold.
  void Allow(std::string_view name, std::initializer_list<scmp_arg_cmp> conditions = {}) const {
    Add(SCMP_ACT_ALLOW, name, conditions);
  }

  void Add(uint32_t action, std::string_view name, std::initializer_list<scmp_arg_cmp> conditions = {}) const {
    const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
    WHITTLE_CHECK(seccomp_rule_add_array(filter_.get(), action, number, conditions.size(), conditions.begin()) == 0);
  }

  bool Load() const { return seccomp_load(filter_.get()) == 0; }

 private:
  std::unique_ptr<void, void (*)(void*)> filter_{seccomp_init(SCMP_ACT_ERRNO(EPERM)), seccomp_release};
};

scmp_arg_cmp Is(unsigned argument, uint64_t value, uint64_t mask = ~uint32_t{0}) {
  return {.arg = argument, .op = SCMP_CMP_MASKED_EQ, .datum_a = mask, .datum_b = value};
}

// Before Linux 6.2, Landlock lets a file that may only be read be emptied as it is opened.
void AllowOpening(const Filter& filter, std::string_view name, unsigned flags) {
  filter.Allow(name, {Is(flags, 0, O_TRUNC)});
  for (const int mode : {O_WRONLY, O_RDWR}) filter.Allow(name, {Is(flags, mode, O_ACCMODE)});
}

void AllowThreadsAndChildren(const Filter& filter) {
  constexpr uint64_t kWaysOut = CLONE_PARENT | CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
  filter.Allow("clone", {Is(0, 0, kWaysOut)});
  // A filter cannot see its flags. With this error, the C library uses clone.
  filter.Add(SCMP_ACT_ERRNO(ENOSYS), "clone3");
  // Zero is the caller itself.
  for (const char* name : {"prlimit64", "sched_setaffinity"}) filter.Allow(name, {Is(0, 0)});
}

void AllowSockets(const Filter& filter, bool has_nvidia_driver) {
  constexpr uint64_t kTypeBits = 0xF;
  // A pair for datagrams could send to any socket with a name.
  filter.Allow("socketpair", {Is(0, AF_UNIX), Is(1, SOCK_STREAM, kTypeBits)});
  if (!has_nvidia_driver) return;
  // The driver listens on a socket as it starts. With neither connect nor accept, nothing passes through it.
  filter.Allow("socket", {Is(0, AF_UNIX), Is(1, SOCK_SEQPACKET, kTypeBits)});
  for (const char* name : {"bind", "listen"}) filter.Allow(name);
}

// Landlock does not see such a file, so only the seal keeps it from being run. NVIDIA's driver asks for none.
void AllowFilesInMemory(const Filter& filter, bool has_nvidia_driver) {
  const int sealed = memfd_create("probe", MFD_CLOEXEC | MFD_NOEXEC_SEAL);
  if (sealed >= 0) close(sealed);
  if (sealed < 0 || has_nvidia_driver) return filter.Allow("memfd_create");
  filter.Allow("memfd_create", {Is(1, MFD_NOEXEC_SEAL, MFD_NOEXEC_SEAL)});
}

}  // namespace

bool RestrictSystemCalls(bool has_nvidia_driver) {
  const Filter filter;
  for (const std::string_view name : absl::StrSplit(kAlwaysAllowed, ' ')) filter.Allow(name);
  AllowOpening(filter, "open", 1);
  AllowOpening(filter, "openat", 2);
  AllowThreadsAndChildren(filter);
  AllowSockets(filter, has_nvidia_driver);
  AllowFilesInMemory(filter, has_nvidia_driver);
  return filter.Load();
}

}  // namespace whittle::server
