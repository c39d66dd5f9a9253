// Confines a worker, and all that it starts, with no privilege.
#pragma once

#include <filesystem>

#include "whittle/v1/service.pb.h"

namespace whittle::server {

// For good, and before any thread starts: the kernel confines the calling thread alone. `folder` is the one place where
// the worker may write. Gives the parts that the kernel has, and throws if one of those cannot be applied.
v1::Sandbox EnterSandbox(const std::filesystem::path& folder);

}  // namespace whittle::server
