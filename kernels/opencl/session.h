// The OpenCL API behind owning handles: a context, its queue and its built programs.
#pragma once

#include <CL/cl.h>

#include <array>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "kernels/api/plan.h"

namespace whittle::kernels::opencl {

// Thrown by everything here, and caught at the back end's boundary.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void Check(cl_int status, const char* call);

// Zero if the device does not know the property.
template <class T>
T DeviceInfo(cl_device_id device, cl_device_info property) {
  T value{};
  clGetDeviceInfo(device, property, sizeof(T), &value, nullptr);
  return value;
}

template <class Pointer, auto kRelease>
struct Releaser {
  void operator()(Pointer handle) const { kRelease(handle); }
};

template <class Pointer, auto kRelease>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Releaser<Pointer, kRelease>>;

using Buffer = Handle<cl_mem, clReleaseMemObject>;

enum class Kernel : uint8_t { kMap, kCast, kStridedCopy, kGather, kClearPlaces, kInvert, kReduce, kMatMul };

class Session {
 public:
  static constexpr int64_t kTile = 16;
  static constexpr int64_t kGroupSize = kTile * kTile;

  explicit Session(cl_device_id device);

  int64_t largest_buffer_bytes() const { return largest_buffer_bytes_; }
  Buffer Allocate(int64_t bytes);

  // Both wait for all earlier work.
  void Write(const Buffer& buffer, int64_t offset, std::span<const std::byte> block);
  void Read(const Buffer& buffer, int64_t offset, std::span<std::byte> block);

  // Queues a kernel for elements of `type`. Work-items are rounded up to whole groups of kGroupSize.
  template <class... Arguments>
  void Launch(Kernel kind, ScalarCode type, int64_t work_items, const Arguments&... arguments) {
    cl_kernel kernel = Find(kind, type);
    cl_uint index = 0;
    (SetArgument(kernel, index++, arguments), ...);
    Enqueue(kernel, work_items);
  }

 private:
  template <class T>
  static void SetArgument(cl_kernel kernel, cl_uint index, const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
    Check(clSetKernelArg(kernel, index, sizeof(T), &value), "clSetKernelArg");
  }
  static void SetArgument(cl_kernel kernel, cl_uint index, const Buffer& buffer);

  cl_kernel Find(Kernel kind, ScalarCode type);
  Handle<cl_program, clReleaseProgram> Build(const std::string& source, const std::string& options);
  void Enqueue(cl_kernel kernel, int64_t work_items);

  cl_device_id device_;
  int64_t largest_buffer_bytes_;
  Handle<cl_context, clReleaseContext> context_;
  Handle<cl_command_queue, clReleaseCommandQueue> queue_;
  std::map<std::tuple<Kernel, ScalarCode>, Handle<cl_kernel, clReleaseKernel>> kernels_;
  std::vector<Handle<cl_event, clReleaseEvent>> launches_;  // Those whose outcome has not been checked.
};

}  // namespace whittle::kernels::opencl
