#include "core/base/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/base/text.h"

namespace whittle {
namespace {

constexpr int64_t kCopyBlockBytes = int64_t{1} << 20;

void Close(const int* descriptor) {
  close(*descriptor);
  delete descriptor;
}

// Copies in the kernel, and returns how far it got. copy_file_range would do the same in pieces of 64 KiB. Large,
// aligned ones let the page cache use large pages, and take half the time.
int64_t Splice(int source, int64_t from, int target, int64_t to, int64_t length) {
  constexpr int64_t kPieceBytes = kCopyBlockBytes / 2;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return 0;
  fcntl(ends[0], F_SETPIPE_SZ, static_cast<int>(kCopyBlockBytes));
  const int64_t start = to;
  for (ssize_t waiting = 0, moved = 1; moved > 0 && to < start + length; waiting -= moved) {
    const int64_t piece = std::min(kPieceBytes - to % kPieceBytes, start + length - to);
    if (waiting == 0) waiting = splice(source, &from, ends[1], nullptr, piece, 0);
    moved = waiting <= 0 ? 0 : splice(ends[0], nullptr, target, &to, waiting, 0);
  }
  for (const int descriptor : ends) close(descriptor);
  return to - start;
}

bool MeansNoRoom(int error) { return error == ENOSPC || error == EDQUOT || error == EFBIG; }

std::string_view RemedyFor(int error) {
  if (MeansNoRoom(error)) return "free some disk space";
  if (error == EACCES || error == EPERM || error == EROFS) return "check its permissions and its folder's";
  if (error == EMFILE) return "raise the limit on open files (ulimit -n)";
  return "check the path";
}

}  // namespace

std::unexpected<Error> FailFromErrno(std::string_view verb, std::string_view label) {
  const int error = errno;
  return Fail(MeansNoRoom(error) ? Reason::kDiskFull : Reason::kIoError,
              fmt::format("cannot {} {}: {}; {}", verb, Quoted(label), std::generic_category().message(error),
                          RemedyFor(error)));
}

Result<std::shared_ptr<File>> File::OpenForReading(const std::string& path, std::string label) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return FailFromErrno("open", label);
  auto file = std::make_shared<File>(descriptor, 0, std::move(label));
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return FailFromErrno("read", file->label_);
  if (!S_ISREG(status.st_mode)) {
    return Fail(Reason::kModelInvalid, fmt::format("{} is {}; give a regular file", Quoted(file->label_),
                                                   S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device"));
  }
  file->size_ = status.st_size;
  file->written_at_ = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  return file;
}

Result<std::shared_ptr<File>> File::Create(const std::string& path, std::string label) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return FailFromErrno("create", label);
  return std::make_shared<File>(descriptor, 0, std::move(label));
}

Result<std::shared_ptr<File>> File::CreateScratch(const std::string& folder) {
  std::string path = folder + "/.whittle-scratch-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return FailFromErrno("create", "scratch file");
  unlink(path.c_str());
  return std::make_shared<File>(descriptor, 0, "scratch file");
}

File::File(int descriptor, int64_t size, std::string label)
    : descriptor_(new int(descriptor), Close), size_(size), label_(std::move(label)) {}

File::File(const File& whole, int64_t start, int64_t size, std::string label)
    : descriptor_(whole.descriptor_), start_(whole.start_ + start), size_(size), label_(std::move(label)) {}

bool File::IsAt(const std::string& path) const {
  struct stat own{};
  struct stat other{};
  return fstat(descriptor(), &own) == 0 && stat(path.c_str(), &other) == 0 && own.st_dev == other.st_dev &&
         own.st_ino == other.st_ino;
}

bool File::HasChanged() const {
  struct stat status{};
  return fstat(descriptor(), &status) != 0 || status.st_size != size_ ||
         std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) != written_at_;
}

Result<> File::ReadAt(int64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor(), out.data(), out.size(), start_ + offset));
    if (got < 0) return FailFromErrno("read", label_);
    if (got == 0) {
      return Fail(Reason::kIoError, Quoted(label_) + " was cut short while in use; try again once it is complete");
    }
    offset += got;
    out = out.subspan(got);
  }
  return {};
}

Result<std::string> File::Read(int64_t offset, int64_t length) const {
  std::string data(length, '\0');
  WHITTLE_TRY(ReadAt(offset, std::as_writable_bytes(std::span(data))));
  return data;
}

Result<> File::Append(std::span<const std::byte> data) {
  while (!data.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(pwrite(descriptor(), data.data(), data.size(), start_ + size_));
    if (written < 0) return FailFromErrno("write", label_);
    size_ += written;
    data = data.subspan(written);
  }
  return {};
}

Result<> File::AppendRange(const File& source, int64_t offset, int64_t length) {
  // A shorter range is not worth a pipe.
  constexpr int64_t kMinSplicedBytes = int64_t{1} << 16;
  const int64_t end = offset + length;
  if (length >= kMinSplicedBytes) {
    const int64_t copied = Splice(source.descriptor(), source.start_ + offset, descriptor(), start_ + size_, length);
    offset += copied;
    size_ += copied;
  }
  // An error of the splice shows again here, where it is known which file it is about.
  for (; offset < end; offset += kCopyBlockBytes) {
    const std::string block = WHITTLE_TRY(source.Read(offset, std::min(kCopyBlockBytes, end - offset)));
    WHITTLE_TRY(Append(block));
  }
  return {};
}

void File::Reserve(int64_t bytes) const { fallocate(descriptor(), 0, start_ + size_, bytes); }

Result<> File::Truncate(int64_t size) {
  if (ftruncate(descriptor(), start_ + size) != 0) return FailFromErrno("write", label_);
  size_ = size;
  return {};
}

void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace whittle
