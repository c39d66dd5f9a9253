#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace whittle::test {

namespace fs = std::filesystem;

// A path in the checkout, and that of a built program.
fs::path SourcePath(const std::string& relative);
fs::path ProgramPath(const std::string& name);

std::string ReadFile(const fs::path& path);
void WriteFile(const fs::path& path, std::string_view contents);
// The relative paths of everything under a folder, sorted.
std::vector<std::string> ListFiles(const fs::path& folder);

class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const fs::path& path() const { return path_; }
  fs::path operator/(const std::string& name) const { return path_ / name; }

 private:
  fs::path path_;
};

}  // namespace whittle::test
