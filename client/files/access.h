#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "core/base/error.h"
#include "core/base/file.h"

namespace whittle::client {

// Who may read and write a file, so that what is made of it is open to nobody else.
class Access {
 public:
  // No bounds yet.
  Access() = default;
  static Access ForNewFile() {
    Access access;
    access.DropExecution();
    return access;
  }
  static Access Of(const File& file);

  // Keeps what both allow.
  void Narrow(const Access& other);
  // The same, for reading and writing alone.
  void KeepClosedLike(Access other);
  void DropExecution() { mode_ &= 0666; }
  // For a file that stands in for another. It gets this owner, and its mode whatever the umask.
  void KeepOwner(uid_t owner) { owner_ = owner; }

  // For a file or a folder that has just been made. Its maker can always write it, unless it keeps an owner.
  Result<> GrantTo(const File& file) const;

 private:
  mode_t mode_ = 0777;
  std::optional<gid_t> group_;
  std::string acl_;  // As the kernel stores it. Empty for none.
  std::optional<uid_t> owner_;
};

}  // namespace whittle::client
