#pragma once

#include <memory>

#include "kernels/api/backend.h"

namespace whittle::kernels {

// The reference back end. An array that is read once and in order is never held whole: its reader
// pulls it block by block.
std::unique_ptr<Backend> MakeCpuBackend();

}  // namespace whittle::kernels
