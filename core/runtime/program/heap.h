#pragma once

#include <onnxruntime/core/session/onnxruntime_c_api.h>

#include <cstdint>
#include <limits>

namespace whittle::runtime {

// Bounds on a run that are the same on every machine. Each step of a loop allocates, so they bound its time too.
struct HeapBudget {
  int64_t live_bytes = std::numeric_limits<int64_t>::max();
  int64_t total_bytes = std::numeric_limits<int64_t>::max();
  int64_t allocations = std::numeric_limits<int64_t>::max();
};

// The allocator of ONNX Runtime's tensors. Some of its kernels leave an output unwritten, so each block starts out
// filled. A run that passes its budget ends the process, since not every kernel survives a failed allocation.
class Heap final : public OrtAllocator {
 public:
  explicit Heap(const OrtMemoryInfo* info);

  // For what is allocated from now on.
  void Reset(uint8_t filler, HeapBudget budget);

 private:
  void* Allocate(size_t size);
  void Release(void* block);

  const OrtMemoryInfo* info_;
  uint8_t filler_ = 0;
  HeapBudget left_;
  int64_t live_bytes_ = 0;
};

}  // namespace whittle::runtime
