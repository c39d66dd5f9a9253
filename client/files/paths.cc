#include "client/files/paths.h"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

namespace whittle::client {

fs::path FolderOf(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

fs::path Resolved(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  fs::path resolved = fs::weakly_canonical(absolute, error);
  if (error) resolved = absolute.lexically_normal();
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

fs::path EntryOf(const fs::path& file) { return Resolved(FolderOf(file)) / file.filename(); }

bool IsUnder(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

bool IsTaken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool IsModelFile(const fs::path& file) { return absl::EqualsIgnoreCase(file.extension().string(), ".onnx"); }

bool LeadsStraightDown(const fs::path& folder, const std::string& name) {
  if (name.empty() || name.starts_with('/') || std::ranges::contains(fs::path(name), "..")) return false;
  fs::path way = folder;
  for (const fs::path& part : fs::path(name).parent_path()) {
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(way /= part, ignored);
    if (fs::exists(status) && !fs::is_directory(status)) return false;
  }
  return true;
}

std::optional<FileId> IdOf(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{.device = status.st_dev, .inode = status.st_ino};
}

std::string StampOf(const fs::path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return "";
  return fmt::format("{}-{}-{}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace whittle::client
