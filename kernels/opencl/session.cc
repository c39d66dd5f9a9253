#include "kernels/opencl/session.h"

#include <algorithm>
#include <utility>

namespace whittle::kernels::opencl {
namespace {

// The widest vector of the widest type. It also gives ONNX's empty tensors a buffer, which OpenCL would refuse.
constexpr int64_t kPaddingBytes = 128;

int64_t LargestBytes(cl_device_id device, const OpenClOptions& options) {
  // A step's operands, its result, a waiting result and the spares must all fit the device at once.
  constexpr cl_ulong kLiveBuffers = 8;
  const auto own =
      static_cast<int64_t>(std::min(DeviceInfo<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE) - kPaddingBytes,
                                    DeviceInfo<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE) / kLiveBuffers));
  return std::min(own, options.largest_buffer_bytes.value_or(own));
}

// Some drivers for CPUs offer no more local memory than a GPU has.
Tuning TuningOf(const OpenClDevice& device) {
  constexpr cl_ulong kTilesOfCpu = 384 << 10;
  const bool has_room =
      DeviceInfo<cl_ulong>(static_cast<cl_device_id>(device.id), CL_DEVICE_LOCAL_MEM_SIZE) >= kTilesOfCpu;
  return !device.is_gpu && has_room ? Tuning::ForCpu() : Tuning::ForGpu();
}

double SecondsOf(const Event& event) {
  const auto time = [&](cl_profiling_info moment) {
    cl_ulong nanoseconds = 0;
    Check(clGetEventProfilingInfo(event.get(), moment, sizeof(nanoseconds), &nanoseconds, nullptr),
          "clGetEventProfilingInfo");
    return nanoseconds;
  };
  return static_cast<double>(time(CL_PROFILING_COMMAND_END) - time(CL_PROFILING_COMMAND_START)) * 1e-9;
}

}  // namespace

Session::Session(const OpenClDevice& device, OpenClOptions options)
    : device_(static_cast<cl_device_id>(device.id)),
      options_(std::move(options)),
      largest_bytes_(LargestBytes(device_, options_)),
      programs_(options_.tuning.value_or(TuningOf(device))),
      context_(Create<Context>("clCreateContext", clCreateContext, nullptr, 1, &device_, nullptr, nullptr)),
      queue_(Create<Queue>("clCreateCommandQueue", clCreateCommandQueue, context_.get(), device_,
                           options_.on_kernel ? CL_QUEUE_PROFILING_ENABLE : 0)),
      builder_(context_.get(), device_, options_.cache_folder),
      transfers_(context_.get(), device_) {}

Buffer Session::Allocate(int64_t bytes) {
  return Create<Buffer>("clCreateBuffer", clCreateBuffer, context_.get(), CL_MEM_READ_WRITE, bytes + kPaddingBytes,
                        nullptr);
}

Buffer Session::AllocateCleared(int64_t bytes) {
  constexpr std::array<std::byte, 16> kZeros{};
  const int64_t whole_bytes = (bytes + std::ssize(kZeros) - 1) / std::ssize(kZeros) * std::ssize(kZeros);
  Buffer buffer = Allocate(bytes);
  static_assert(kPaddingBytes >= kZeros.size());
  if (bytes > 0) {
    Check(clEnqueueFillBuffer(queue_.get(), buffer.get(), kZeros.data(), kZeros.size(), 0, whole_bytes, 0, nullptr,
                              nullptr),
          "clEnqueueFillBuffer");
  }
  return buffer;
}

Buffer Session::HoldingNumber(cl_int number) {
  return Create<Buffer>("clCreateBuffer", clCreateBuffer, context_.get(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                        sizeof(number), &number);
}

Call Session::Prepare(const Program& program) {
  // Models can ask for any number of chains.
  constexpr size_t kMaxKernels = 256;
  if (kernels_.size() > kMaxKernels) kernels_.clear();
  Kernel& kernel = kernels_[program.entry_point + program.source];
  if (!kernel) {
    kernel = Create<Kernel>("clCreateKernel", clCreateKernel, builder_.Build(program.source).get(),
                            program.entry_point.c_str());
  }
  return {kernel.get(), program.group_size};
}

void Session::Launch(const Call& call, int64_t work_items, StepId step) {
  if (work_items == 0) return;
  const size_t local = call.group_size();
  const size_t global = (work_items + local - 1) / local * local;
  launches_.emplace_back(Enqueue("clEnqueueNDRangeKernel", clEnqueueNDRangeKernel, queue_.get(), call.kernel(), 1,
                                 nullptr, &global, &local, 0, nullptr),
                         step);
  Check(clFlush(queue_.get()), "clFlush");
}

void Session::WaitFor(const Event& event) {
  cl_event other = event.get();
  Enqueue("clEnqueueBarrierWithWaitList", clEnqueueBarrierWithWaitList, queue_.get(), 1, &other);
}

Event Session::Mark() {
  return Enqueue("clEnqueueMarkerWithWaitList", clEnqueueMarkerWithWaitList, queue_.get(), 0, nullptr);
}

cl_int Session::FinishAndRead(const Buffer& number) {
  cl_int value = 0;
  Enqueue("clEnqueueReadBuffer", clEnqueueReadBuffer, queue_.get(), number.get(), CL_TRUE, 0, sizeof(value), &value, 0,
          nullptr);
  // A read succeeds even if a kernel before it did not run, as when PoCL cannot link one.
  for (const auto& [event, step] : std::exchange(launches_, {})) {
    cl_int status = CL_COMPLETE;
    Check(clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &status, nullptr),
          "clGetEventInfo");
    Check(std::min(status, CL_SUCCESS), "a kernel");
    if (options_.on_kernel) options_.on_kernel(step, SecondsOf(event));
  }
  return value;
}

}  // namespace whittle::kernels::opencl
