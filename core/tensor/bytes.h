#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/file.h"

namespace whittle {

// Immutable, shared bytes: a range of a file, or a small buffer. Copying this copies no data.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string data);
  Bytes(std::shared_ptr<const File> file, int64_t offset, int64_t size);

  int64_t size() const { return size_; }
  // Null for bytes in memory.
  const File* file() const { return file_.get(); }
  int64_t offset() const { return offset_; }
  // For bytes in memory only.
  std::string_view view() const;

  // For a range of a file only: the range of this size that starts at the same byte.
  Bytes WithSize(int64_t size) const { return {file_, offset_, size}; }

  Result<> ReadAt(int64_t offset, std::span<std::byte> out) const;
  Result<Bytes> InMemory() const;
  Result<> AppendTo(File& target) const;

 private:
  std::shared_ptr<const std::string> memory_;
  std::shared_ptr<const File> file_;
  int64_t offset_ = 0;
  int64_t size_ = 0;
};

// Where a job keeps the large tensors that it makes.
class Scratch {
 public:
  explicit Scratch(std::shared_ptr<File> file) : file_(std::move(file)) {}

  // Blocks appended one after the other make one range.
  Result<> Append(std::span<const std::byte> block);
  Bytes Last(int64_t size) const;

 private:
  std::shared_ptr<File> file_;
};

}  // namespace whittle
