#pragma once

#include <span>

#include "server/sandbox/grants.h"

namespace whittle::server {

struct LandlockParts {
  bool files = false;
  bool signals = false;
};

// Leaves the calling thread these files and no others, and no process to look into or signal but its own descendants.
LandlockParts RestrictPaths(std::span<const Grant> grants);

}  // namespace whittle::server
