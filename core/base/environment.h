#pragma once

#include <cstdlib>
#include <string>

namespace whittle {

// Empty if it is not set.
inline std::string EnvironmentVariable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

}  // namespace whittle
