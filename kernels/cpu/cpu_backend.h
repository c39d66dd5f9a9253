#pragma once

#include <memory>

#include "kernels/api/backend.h"

namespace whittle::kernels {

namespace cpu {
class Arithmetic;
}

// Makes each result a block at a time, on several threads. Zero threads means the machine's cores, up to four.
// The bits of a result do not depend on their number.
std::unique_ptr<Backend> MakeCpuBackend(int threads = 0);

// The same walk through a plan, for another device to compute the blocks.
std::expected<void, Failure> RunInBlocks(const Plan& plan, const Sink& sink, cpu::Arithmetic& arithmetic);

}  // namespace whittle::kernels
