#include "client/files/access.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "core/base/text.h"

namespace whittle::client {
namespace {

constexpr const char* kAcl = "system.posix_acl_access";
constexpr auto kSameOwner = static_cast<uid_t>(-1);
constexpr auto kSameGroup = static_cast<gid_t>(-1);

std::string AclOf(const File& file) {
  std::string acl(std::max<ssize_t>(fgetxattr(file.descriptor(), kAcl, nullptr, 0), 0), '\0');
  if (!acl.empty()) acl.resize(std::max<ssize_t>(fgetxattr(file.descriptor(), kAcl, acl.data(), acl.size()), 0));
  return acl;
}

// What holds whichever group the file has. An ACL may shut out anyone by name.
mode_t ForAnyGroup(mode_t mode, bool has_acl) {
  const mode_t all = has_acl ? 0 : mode & (mode >> 3) & S_IRWXO;
  return (mode & S_IRWXU) | (all << 3) | all;
}

bool GroupDecidesReading(mode_t mode) { return ((mode & S_IRGRP) != 0) != ((mode & S_IROTH) != 0); }

}  // namespace

Access Access::Of(const File& file) {
  struct stat status{};
  fstat(file.descriptor(), &status);
  Access access;
  access.mode_ = status.st_mode & ACCESSPERMS;
  access.group_ = status.st_gid;
  access.acl_ = AclOf(file);
  return access;
}

void Access::Narrow(const Access& other) {
  if (!group_) std::tie(group_, acl_) = std::tie(other.group_, other.acl_);
  // Of two groups, the one that decides who may read is kept.
  if (group_ != other.group_ && acl_.empty() && other.acl_.empty() &&
      !(GroupDecidesReading(mode_) && GroupDecidesReading(other.mode_))) {
    const bool keeps_own = GroupDecidesReading(mode_);
    mode_ = keeps_own ? mode_ & ForAnyGroup(other.mode_, false) : ForAnyGroup(mode_, false) & other.mode_;
    if (!keeps_own) group_ = other.group_;
    return;
  }
  if (group_ == other.group_ && acl_ == other.acl_) {
    mode_ &= other.mode_;
    return;
  }
  mode_ = ForAnyGroup(mode_, !acl_.empty()) & ForAnyGroup(other.mode_, !other.acl_.empty());
  acl_.clear();
}

void Access::KeepClosedLike(Access other) {
  other.mode_ |= (other.mode_ & 0444) >> 2;
  Narrow(other);
}

Result<> Access::GrantTo(const File& file) const {
  const int descriptor = file.descriptor();
  struct stat made{};
  if (fstat(descriptor, &made) != 0) return FailFromErrno("create", file.label());
  if (owner_ && owner_ != made.st_uid && fchown(descriptor, *owner_, kSameGroup) != 0) {
    return Fail(Reason::kOptionInvalid,
                "cannot replace " + Quoted(file.label()) +
                    " and keep its owner; run as that user, or write the result somewhere else");
  }
  // The umask shows in the mode that the file was made with.
  const mode_t allowed = made.st_mode | ((made.st_mode & 0444) >> 2);
  mode_t mode = owner_ ? mode_ : (mode_ & allowed) | (made.st_mode & S_IRWXU);
  if (group_ && (owner_ || !acl_.empty() || GroupDecidesReading(mode))) {
    const bool has_same_readers = (group_ == made.st_gid || fchown(descriptor, kSameOwner, *group_) == 0) &&
                                  (acl_.empty() || fsetxattr(descriptor, kAcl, acl_.data(), acl_.size(), 0) == 0);
    if (!has_same_readers) mode = ForAnyGroup(mode, !acl_.empty());
    // The folder's default ACL would let others in through the group's bits.
    if (acl_.empty()) fremovexattr(descriptor, kAcl);
  }
  // A file system that has no modes refuses this.
  fchmod(descriptor, mode | (made.st_mode & S_ISGID));
  return {};
}

}  // namespace whittle::client
