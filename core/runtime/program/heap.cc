#include "core/runtime/program/heap.h"

#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/runtime/channel.h"

namespace whittle::runtime {
namespace {

// The runtime's own alignment. A block's size is kept in as many bytes before it, and its vector kernels may read as
// many past its end.
constexpr size_t kAlignment = 64;

}  // namespace

Heap::Heap(const OrtMemoryInfo* info) : OrtAllocator{}, info_(info) {
  version = ORT_API_VERSION;
  Alloc = [](OrtAllocator* self, size_t size) { return static_cast<Heap*>(self)->Allocate(size); };
  Free = [](OrtAllocator* self, void* block) { static_cast<Heap*>(self)->Release(block); };
  Info = [](const OrtAllocator* self) { return static_cast<const Heap*>(self)->info_; };
}

void Heap::Reset(uint8_t filler, HeapBudget budget) {
  filler_ = filler;
  // For what kernels allocate by themselves.
  mallopt(M_PERTURB, filler);
  left_ = budget;
}

void* Heap::Allocate(size_t size) {
  if (std::cmp_greater(size, left_.live_bytes - live_bytes_) || std::cmp_greater(size, left_.total_bytes) ||
      --left_.allocations < 0)
    _exit(kExitOverBudget);
  const auto bytes = static_cast<int64_t>(size);
  void* start = nullptr;
  if (posix_memalign(&start, kAlignment, size + 2 * kAlignment) != 0) _exit(kExitOutOfMemory);
  left_.total_bytes -= bytes;
  live_bytes_ += bytes;
  *static_cast<int64_t*>(start) = bytes;
  return std::memset(static_cast<std::byte*>(start) + kAlignment, filler_, size + kAlignment);
}

void Heap::Release(void* block) {
  if (block == nullptr) return;
  void* start = static_cast<std::byte*>(block) - kAlignment;
  live_bytes_ -= *static_cast<int64_t*>(start);
  std::free(start);
}

}  // namespace whittle::runtime
