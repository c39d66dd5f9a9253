#include "kernels/opencl/session.h"

#include <embedded_sources.h>

#include <algorithm>
#include <utility>

namespace whittle::kernels::opencl {
namespace {

// What to compile for a kernel, besides the prelude.
struct Recipe {
  const char* entry_point;
  std::string source;
  std::string type_options;
};

Recipe Arithmetic(const char* entry_point, std::string_view kernel_source, ScalarCode type) {
  const bool is_real = type == kF32 || type == kF64;
  const std::string name = type == kF32 ? "float" : type == kF64 ? "double" : type == kI64 ? "long" : "ulong";
  return {.entry_point = entry_point,
          .source = std::string(is_real ? embedded::real : embedded::integer).append(kernel_source),
          .type_options = " -DT=" + name + " -DWide=" + (is_real ? "double" : name)};
}

Recipe Movement(const char* entry_point, ScalarCode type) {
  return {.entry_point = entry_point,
          .source = std::string(embedded::move),
          .type_options = " -DT=U" + std::to_string(ByteWidth(type) * 8)};
}

Recipe RecipeFor(Kernel kind, ScalarCode type) {
  switch (kind) {
    case Kernel::kMap:
      return Arithmetic("map", embedded::map, type);
    case Kernel::kReduce:
      return Arithmetic("reduce", embedded::reduce, type);
    case Kernel::kMatMul:
      return Arithmetic("matmul", embedded::matmul, type);
    case Kernel::kStridedCopy:
      return Movement("strided_copy", type);
    case Kernel::kGather:
      return Movement("gather", type);
    case Kernel::kClearPlaces:
      return Movement("clear_places", type);
    case Kernel::kInvert:
      return Movement("invert", type);
    case Kernel::kCast:
      break;
  }
  return {.entry_point = "cast", .source = std::string(embedded::conversions).append(embedded::cast)};
}

// The type that stands for all those which share a kernel's program with `type`.
ScalarCode ProgramType(Kernel kind, ScalarCode type) {
  if (kind == Kernel::kCast) return kU8;
  if (kind != Kernel::kStridedCopy && kind != Kernel::kGather) return type;
  const int64_t width = ByteWidth(type);
  return width == 1 ? kU8 : width == 2 ? kU16 : width == 4 ? kU32 : kU64;
}

std::string CommonOptions() {
  return "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt -DMAX_AXES=" + std::to_string(View::kMaxAxes) +
         " -DTILE=" + std::to_string(Session::kTile) + " -DGROUP_SIZE=" + std::to_string(Session::kGroupSize);
}

std::string BuildLog(cl_program program, cl_device_id device) {
  size_t size = 0;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  return log.substr(0, log.find('\0'));
}

}  // namespace

void Check(cl_int status, const char* call) {
  if (status != CL_SUCCESS)
    throw DeviceError(std::string(call) + " failed with OpenCL error " + std::to_string(status));
}

Session::Session(cl_device_id device)
    : device_(device),
      largest_buffer_bytes_(static_cast<int64_t>(DeviceInfo<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE))) {
  cl_int status = CL_SUCCESS;
  context_.reset(clCreateContext(nullptr, 1, &device_, nullptr, nullptr, &status));
  Check(status, "clCreateContext");
  queue_.reset(clCreateCommandQueue(context_.get(), device_, 0, &status));
  Check(status, "clCreateCommandQueue");
}

Buffer Session::Allocate(int64_t bytes) {
  // ONNX has empty tensors, and OpenCL has no empty buffers.
  const size_t size = std::max<int64_t>(bytes, 1);
  cl_int status = CL_SUCCESS;
  Buffer buffer(clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, size, nullptr, &status));
  Check(status, "clCreateBuffer");
  return buffer;
}

void Session::Write(const Buffer& buffer, int64_t offset, std::span<const std::byte> block) {
  Check(clEnqueueWriteBuffer(queue_.get(), buffer.get(), CL_TRUE, offset, block.size(), block.data(), 0, nullptr,
                             nullptr),
        "clEnqueueWriteBuffer");
}

void Session::Read(const Buffer& buffer, int64_t offset, std::span<std::byte> block) {
  Check(
      clEnqueueReadBuffer(queue_.get(), buffer.get(), CL_TRUE, offset, block.size(), block.data(), 0, nullptr, nullptr),
      "clEnqueueReadBuffer");
  // A read succeeds even if a kernel before it did not run, as when PoCL cannot link one.
  for (const auto& launch : std::exchange(launches_, {})) {
    cl_int status = CL_COMPLETE;
    Check(clGetEventInfo(launch.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &status, nullptr),
          "clGetEventInfo");
    Check(std::min(status, CL_SUCCESS), "a kernel");
  }
}

void Session::SetArgument(cl_kernel kernel, cl_uint index, const Buffer& buffer) {
  const std::array handle = {buffer.get()};
  Check(clSetKernelArg(kernel, index, sizeof(handle), &handle), "clSetKernelArg");
}

cl_kernel Session::Find(Kernel kind, ScalarCode type) {
  auto& kernel = kernels_[{kind, ProgramType(kind, type)}];
  if (!kernel) {
    const Recipe recipe = RecipeFor(kind, type);
    const auto program = Build(std::string(embedded::codes).append(embedded::prelude).append(recipe.source),
                               CommonOptions() + recipe.type_options);
    cl_int status = CL_SUCCESS;
    kernel.reset(clCreateKernel(program.get(), recipe.entry_point, &status));
    Check(status, "clCreateKernel");
  }
  return kernel.get();
}

Handle<cl_program, clReleaseProgram> Session::Build(const std::string& source, const std::string& options) {
  const char* text = source.c_str();
  cl_int status = CL_SUCCESS;
  Handle<cl_program, clReleaseProgram> program(clCreateProgramWithSource(context_.get(), 1, &text, nullptr, &status));
  Check(status, "clCreateProgramWithSource");
  if (clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr) != CL_SUCCESS) {
    throw DeviceError("a kernel does not build: " + BuildLog(program.get(), device_));
  }
  return program;
}

void Session::Enqueue(cl_kernel kernel, int64_t work_items) {
  if (work_items == 0) return;
  const size_t local = kGroupSize;
  const size_t global = (work_items + local - 1) / local * local;
  cl_event launch = nullptr;
  Check(clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &global, &local, 0, nullptr, &launch),
        "clEnqueueNDRangeKernel");
  launches_.emplace_back(launch);
}

}  // namespace whittle::kernels::opencl
