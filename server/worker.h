#pragma once

#include <string_view>

namespace whittle::server {

// The whole life of a worker process, which gives its exit status.
int RunWorker(std::string_view role, bool is_confined);

}  // namespace whittle::server
