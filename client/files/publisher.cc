#include "client/files/publisher.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/files/staging.h"
#include "core/api/report.h"
#include "core/base/cancellation.h"
#include "core/base/text.h"

namespace whittle::client {

std::unexpected<Error> CannotWrite(const fs::path& path, std::string_view fault) {
  return Fail(Reason::kOptionInvalid, fmt::format("cannot write {}: {}", Quoted(path.string()), fault));
}

Publisher::Lock::Lock(Publisher& publisher, fs::path folder)
    : publisher_(publisher),
      own_threads_(publisher.folders_mutex_),
      folder_(std::move(folder)),
      descriptor_(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

// Ours is held for moments. But any program can lock a folder, so the wait has an end. A folder that cannot be read, or
// a file system with no locks, gives another error. The run then goes on unlocked, since it could never write there
// otherwise.
Result<> Publisher::Lock::Acquire() {
  using namespace std::chrono_literals;
  for (const Stopwatch waited; flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    if (waited.elapsed() > 1min)
      return Fail(Reason::kIoError, "another program keeps the folder " + Quoted(folder_.string()) +
                                        " locked; try again when it has ended");
    WHITTLE_TRY(SleepFor(2ms, publisher_.stop_token_));
  }
  neighbours().BeginChanges(folder_);
  return {};
}

Publisher::Lock::~Lock() {
  neighbours().EndChanges(folder_);
  if (descriptor_ >= 0) close(descriptor_);
}

void Publisher::Protect(const fs::path& input) {
  const std::scoped_lock lock(inputs_mutex_);
  if (const std::optional<FileId> id = IdOf(input)) inputs_.insert(*id);
}

void Publisher::Protect(const File& input) {
  const std::scoped_lock lock(inputs_mutex_);
  if (struct stat status{}; fstat(input.descriptor(), &status) == 0) inputs_.insert({status.st_dev, status.st_ino});
}

bool Publisher::IsInput(const fs::path& file) const {
  const std::optional<FileId> id = IdOf(file);
  const std::scoped_lock lock(inputs_mutex_);
  return id && inputs_.contains(*id);
}

Result<> Publisher::Check(const fs::path& destination) const {
  std::error_code ignored;
  const fs::file_status status = fs::status(destination, ignored);
  if (destination == "-")
    return CannotWrite(destination, "a model cannot go to standard output; give the name of a file");
  if (!destination.has_filename() || (fs::exists(status) && !fs::is_regular_file(status)))
    return CannotWrite(destination, "it is a folder or a device; give the name of a file");
  if (!fs::is_directory(FolderOf(destination), ignored))
    return CannotWrite(destination, "its folder does not exist; create it first");
  if (IsInput(destination)) {
    return CannotWrite(destination, fmt::format("it is a file of the input; write somewhere else{}",
                                                IsModelFile(destination) ? ", or replace it with --in-place" : ""));
  }
  return access(FolderOf(destination).c_str(), W_OK) == 0 ? Result<>() : FailFromErrno("write", destination.string());
}

Result<std::unique_ptr<Publisher::Lock>> Publisher::LockFolder(const fs::path& folder) {
  std::unique_ptr<Lock> lock(new Lock(*this, folder));
  WHITTLE_TRY(lock->Acquire());
  if (cleared_folders_.insert(folder).second)
    Staging::ClearAbandoned(folder, [&](const fs::path& file) { return lock->IsNeeded(file); });
  return lock;
}

}  // namespace whittle::client
