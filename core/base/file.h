#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/error.h"

namespace whittle {

// An open regular file, or a part of one. It is read with pread and never mapped: mapped pages count as resident
// memory, and a mapped file that someone cuts short is a SIGBUS.
class File {
 public:
  // `label` names the file in messages, which then reveal no path of a server.
  static Result<std::shared_ptr<File>> OpenForReading(const std::string& path, std::string label);
  // Fails if the path exists.
  static Result<std::shared_ptr<File>> Create(const std::string& path, std::string label);
  // A file with no name, which vanishes with the process.
  static Result<std::shared_ptr<File>> CreateScratch(const std::string& folder);

  // Takes over the descriptor.
  File(int descriptor, int64_t size, std::string label);
  // The bytes of `whole` from `start` on, as a file of their own that keeps the descriptor open. Appending to it
  // overwrites what follows.
  File(const File& whole, int64_t start, int64_t size, std::string label);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() = default;

  int descriptor() const { return *descriptor_; }
  // Where the descriptor has this file's first byte.
  int64_t start() const { return start_; }
  int64_t size() const { return size_; }
  const std::string& label() const { return label_; }
  bool IsAt(const std::string& path) const;
  // Whether anyone has written to it since OpenForReading.
  bool HasChanged() const;

  Result<> ReadAt(int64_t offset, std::span<std::byte> out) const;
  Result<std::string> Read(int64_t offset, int64_t length) const;

  Result<> Append(std::span<const std::byte> data);
  Result<> Append(std::string_view data) { return Append(std::as_bytes(std::span(data))); }
  // Copies inside the kernel.
  Result<> AppendRange(const File& source, int64_t offset, int64_t length);
  // Allocates the disk space that so many more bytes will take, which makes writing them faster. It may do nothing.
  void Reserve(int64_t bytes) const;
  // Gives back the disk space past `size`.
  Result<> Truncate(int64_t size);

 private:
  std::shared_ptr<const int> descriptor_;
  int64_t start_ = 0;
  int64_t size_;
  std::pair<int64_t, int64_t> written_at_;  // Seconds and nanoseconds.
  std::string label_;
};

// The error for the system call that just failed, as in "cannot write 'x': No space left on device; ...".
std::unexpected<Error> FailFromErrno(std::string_view verb, std::string_view label);

// A model may keep each of thousands of tensors in a file of its own.
void RaiseOpenFileLimit();

}  // namespace whittle
