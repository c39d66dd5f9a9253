// A library for LD_PRELOAD that spoils one of a process's changes to files. SABOTAGE=kill:N ends the process just
// before its Nth, and SABOTAGE=fail:N makes that one fail.
#include <dlfcn.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

bool IsSpoilt() {
  static std::atomic<long> changes = 0;
  const char* plan = std::getenv("SABOTAGE");
  const char* colon = plan == nullptr ? nullptr : std::strchr(plan, ':');
  if (colon == nullptr || ++changes != std::strtol(colon + 1, nullptr, 10)) return false;
  if (plan[0] == 'k') std::raise(SIGKILL);
  errno = EIO;
  return true;
}

template <class Result, class... Arguments>
Result Pass(const char* name, Arguments... arguments) {
  return IsSpoilt() ? -1 : reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// Under names of their own, so that they need not match the C library's declarations word for word.
#define SPOIL(Result, name, parameters, ...) \
  Result Spoilt##name parameters asm(#name); \
  Result Spoilt##name parameters { return Pass<Result>(#name, __VA_ARGS__); }

SPOIL(int, rename, (const char* from, const char* to), from, to)
SPOIL(int, link, (const char* from, const char* to), from, to)
SPOIL(int, linkat, (int at, const char* from, int into, const char* to, int flags), at, from, into, to, flags)
SPOIL(int, unlink, (const char* path), path)
SPOIL(int, unlinkat, (int at, const char* path, int flags), at, path, flags)
SPOIL(int, remove, (const char* path), path)
SPOIL(int, mkdir, (const char* path, mode_t mode), path, mode)
SPOIL(int, rmdir, (const char* path), path)
SPOIL(int, fchmod, (int file, mode_t mode), file, mode)
SPOIL(int, fchown, (int file, uid_t owner, gid_t group), file, owner, group)
SPOIL(ssize_t, splice, (int from, off_t* at, int to, off_t* into, size_t size, unsigned flags), from, at, to, into,
      size, flags)
SPOIL(int, fsync, (int file), file)
SPOIL(ssize_t, pwrite, (int file, const void* data, size_t size, off_t offset), file, data, size, offset)
