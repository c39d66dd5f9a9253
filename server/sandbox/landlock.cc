#include "server/sandbox/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/file.h"

namespace whittle::server {
namespace {

// The headers of the oldest system that we build for know only the first version of Landlock.
struct Ruleset {
  uint64_t files = 0;
  uint64_t network = 0;
  uint64_t scopes = 0;
};
constexpr uint64_t kRefer = 1U << 13;
constexpr uint64_t kTruncate = 1U << 14;
constexpr uint64_t kControlDevice = 1U << 15;
constexpr uint64_t kScopeAbstractSockets = 1U << 0;
constexpr uint64_t kScopeSignals = 1U << 1;
constexpr uint64_t kRightsOfFirstVersion = kRefer - 1;

// The first version refuses to rename a file into another folder, which PoCL needs.
constexpr long kVersionWithRefer = 2;
constexpr long kVersionWithTruncate = 3;
constexpr long kVersionWithDevices = 5;
constexpr long kVersionWithScopes = 6;

constexpr uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kWrite = LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;
constexpr uint64_t kOfPlainFiles = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE | kWrite | kControlDevice;

uint64_t RightsFor(Grant::Use use) {
  switch (use) {
    case Grant::Use::kRun:
      return kRead | LANDLOCK_ACCESS_FS_EXECUTE;
    case Grant::Use::kDevice:
      return kRead | kWrite | kControlDevice;
    case Grant::Use::kOwn:
      return kRead | kWrite | kRefer | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR |
             LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR;
    case Grant::Use::kRead:
      break;
  }
  return kRead;
}

void Allow(int ruleset, const Grant& grant, uint64_t known_rights) {
  const int descriptor = open(grant.path.c_str(), O_PATH | O_CLOEXEC);
  struct stat status{};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) return;
  const landlock_path_beneath_attr rule{
      .allowed_access = RightsFor(grant.use) & known_rights & (S_ISDIR(status.st_mode) ? ~uint64_t{0} : kOfPlainFiles),
      .parent_fd = descriptor};
  // A rule that is refused allows nothing.
  syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
  // A rule holds for an inode, and /proc makes new ones for files that nobody has open.
  if (!grant.path.string().starts_with("/proc/")) close(descriptor);
}

}  // namespace

LandlockParts RestrictPaths(std::span<const Grant> grants) {
  const long version = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < kVersionWithRefer) return {};
  const auto since = [&](long first_version, uint64_t bits) { return version >= first_version ? bits : 0; };
  const Ruleset denied{.files = kRightsOfFirstVersion | kRefer | since(kVersionWithTruncate, kTruncate) |
                                since(kVersionWithDevices, kControlDevice),
                       .scopes = since(kVersionWithScopes, kScopeAbstractSockets | kScopeSignals)};
  const File ruleset(static_cast<int>(syscall(SYS_landlock_create_ruleset, &denied, sizeof(denied), 0)), 0, "ruleset");
  for (const Grant& grant : grants) Allow(ruleset.descriptor(), grant, denied.files);
  WHITTLE_CHECK(syscall(SYS_landlock_restrict_self, ruleset.descriptor(), 0) == 0);
  return {.files = true, .signals = denied.scopes != 0};
}

}  // namespace whittle::server
