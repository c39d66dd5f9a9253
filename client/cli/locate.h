#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "core/base/error.h"

namespace whittle::cli {

bool IsOnHub(const std::string& input);

// The path of what a user gave as a model or a folder. What is on the Hub is fetched first, so call it before anything
// is printed or written.
Result<std::filesystem::path> Locate(const std::string& input, bool shows_progress,
                                     const std::stop_token& stop_token = {});

}  // namespace whittle::cli
