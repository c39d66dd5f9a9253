#pragma once

#include <fmt/base.h>

#include <cstdio>
#include <string_view>

namespace whittle::server {

// One line on standard error. Text from a caller or a model must be made printable first.
inline void Log(std::string_view line) { fmt::println(stderr, "whittled: {}", line); }

}  // namespace whittle::server
