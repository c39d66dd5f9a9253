#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace whittle::hub {

// What huggingface_hub reads from the environment, under the same names.
struct Settings {
  static Settings FromEnvironment();

  std::string endpoint;  // With no slash at its end.
  std::filesystem::path cache;
  std::string token;
  std::string authorities;  // A PEM file.
  bool is_offline = false;
  bool shows_progress = true;
  std::chrono::seconds lookup_timeout{};
  std::chrono::seconds download_timeout{};
};

}  // namespace whittle::hub
