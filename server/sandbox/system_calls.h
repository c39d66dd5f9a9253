#pragma once

namespace whittle::server {

// Leaves the calling thread the system calls that a job needs. Any other fails with EPERM. False if the kernel has no
// seccomp.
bool RestrictSystemCalls(bool has_nvidia_driver);

}  // namespace whittle::server
