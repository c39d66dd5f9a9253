#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include "core/base/error.h"

namespace whittle::hub {

struct FetchRequest {
  std::string address;
  std::function<void(const std::string& file, int64_t done_bytes, int64_t total_bytes)> on_progress;
  std::function<void(const std::string& message)> on_warning;
  std::stop_token stop_token;
};

// Brings a file or a folder of the Hugging Face Hub into the cache, with the external data of its models, and gives its
// path there.
Result<std::filesystem::path> Fetch(const FetchRequest& request);

}  // namespace whittle::hub
