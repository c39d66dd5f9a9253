// The folders in which jobs keep their files. The server chooses every name in them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/base/error.h"

namespace whittle::server {

// A new folder that only this user can enter, removed with all that it holds.
class TemporaryFolder {
 public:
  static Result<TemporaryFolder> Create(const std::string& parent, std::string_view prefix);

  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryFolder& operator=(TemporaryFolder&&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

inline std::string InputPath(const std::string& folder, size_t index) {
  return folder + "/in-" + std::to_string(index);
}
inline std::string ResultPath(const std::string& folder, size_t index) {
  return folder + "/out-" + std::to_string(index);
}

}  // namespace whittle::server
