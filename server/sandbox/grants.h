// The files that a worker needs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace whittle::server {

struct Grant {
  enum class Use : uint8_t { kRead, kRun, kDevice, kOwn };

  // A folder's grant holds for all that is under it. A path that leads nowhere grants nothing.
  std::filesystem::path path;
  Use use = Use::kRead;
};

std::vector<Grant> GrantsForWorker(const std::filesystem::path& own_folder);

bool HasNvidiaDriver();

}  // namespace whittle::server
