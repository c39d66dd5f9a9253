#include "core/runtime/program/heap.h"

#include <malloc.h>
#include <sys/mman.h>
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

// Most of the time of a run on large tensors would go to faults on small pages.
constexpr size_t kHugePage = size_t{2} << 20;

// A large block is fresh from the kernel, and so all zeros.
void* NewBlock(size_t length) {
  void* start = nullptr;
  if (length < kHugePage) return posix_memalign(&start, kAlignment, length) == 0 ? start : nullptr;
  start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, length, MADV_HUGEPAGE);
  return start;
}

void DeleteBlock(void* start, size_t length) {
  if (length < kHugePage) return std::free(start);
  munmap(start, length);
}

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
  const size_t length = size + 2 * kAlignment;
  void* start = NewBlock(length);
  if (start == nullptr) _exit(kExitOutOfMemory);
  left_.total_bytes -= bytes;
  live_bytes_ += bytes;
  *static_cast<int64_t*>(start) = bytes;
  void* block = static_cast<std::byte*>(start) + kAlignment;
  return filler_ == 0 && length >= kHugePage ? block : std::memset(block, filler_, size + kAlignment);
}

void Heap::Release(void* block) {
  if (block == nullptr) return;
  void* start = static_cast<std::byte*>(block) - kAlignment;
  const int64_t bytes = *static_cast<int64_t*>(start);
  live_bytes_ -= bytes;
  DeleteBlock(start, bytes + 2 * kAlignment);
}

}  // namespace whittle::runtime
