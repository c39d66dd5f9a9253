#include "server/spool.h"

#include <cstdlib>
#include <filesystem>

#include "core/base/file.h"

namespace whittle::server {

Result<TemporaryFolder> TemporaryFolder::Create(const std::string& parent, std::string_view prefix) {
  std::string path = parent + "/" + std::string(prefix) + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return FailFromErrno("create a folder in", "--spool-dir");
  return TemporaryFolder(std::move(path));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace whittle::server
