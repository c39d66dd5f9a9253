#pragma once

#include "core/base/error.h"
#include "server/config.h"

namespace whittle::server {

// Serves until SIGTERM or SIGINT, and then lets the calls in progress finish.
Result<> RunServer(const Config& config);

}  // namespace whittle::server
