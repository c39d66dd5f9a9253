// A context on one device, with its queue of kernels and its built programs.
#pragma once

#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/opencl/builder.h"
#include "kernels/opencl/opencl_backend.h"
#include "kernels/opencl/programs.h"
#include "kernels/opencl/transfers.h"

namespace whittle::kernels::opencl {

// A kernel whose arguments are being given, in order.
class Call {
 public:
  Call(cl_kernel kernel, int group_size) : kernel_(kernel), group_size_(group_size) {}

  template <class... Arguments>
  Call& With(const Arguments&... arguments) {
    (Add(arguments), ...);
    return *this;
  }

  cl_kernel kernel() const { return kernel_; }
  int group_size() const { return group_size_; }

 private:
  template <class T>
  void Add(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
    Check(clSetKernelArg(kernel_, next_++, sizeof(T), &value), "clSetKernelArg");
  }
  void Add(const Buffer& buffer) { Add(std::array{buffer.get()}); }

  cl_kernel kernel_;
  int group_size_;
  cl_uint next_ = 0;
};

class Session {
 public:
  Session(const OpenClDevice& device, OpenClOptions options);

  // Of the largest array that fits a buffer.
  int64_t largest_bytes() const { return largest_bytes_; }
  const Programs& programs() const { return programs_; }
  Transfers& transfers() { return transfers_; }

  // A whole vector can be read or written at any element.
  Buffer Allocate(int64_t bytes);
  // For what a kernel writes. A driver need not clear the memory that another process gave back, and a kernel that
  // missed an element would hand that on.
  Buffer AllocateCleared(int64_t bytes);
  Buffer HoldingNumber(cl_int number);

  Call Prepare(const Program& program);
  // Work-items are rounded up to whole groups.
  void Launch(const Call& call, int64_t work_items, StepId step);
  // Later kernels start after this event of another queue.
  void WaitFor(const Event& event);
  // The end of all kernels so far.
  Event Mark();
  // Waits for all kernels, and throws if one did not run.
  cl_int FinishAndRead(const Buffer& number);

 private:
  struct Launched {
    Event event;
    StepId step;
  };

  cl_device_id device_;
  OpenClOptions options_;
  int64_t largest_bytes_;
  Programs programs_;
  Context context_;
  Queue queue_;
  Builder builder_;
  Transfers transfers_;
  std::map<std::string, Kernel> kernels_;
  std::vector<Launched> launches_;  // Those whose outcome has not been checked.
};

}  // namespace whittle::kernels::opencl
