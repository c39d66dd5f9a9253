#include "kernels/opencl/builder.h"

#include <unistd.h>

#include <fstream>
#include <iterator>
#include <utility>

namespace whittle::kernels::opencl {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOptions = "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt";
// Models can ask for any number of chains, so a program takes the place of an earlier one with the same hash.
constexpr size_t kMaxFiles = 1024;

std::string BuildLog(cl_program program, cl_device_id device) {
  size_t size = 0;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  return log.substr(0, log.find('\0'));
}

std::string BinaryOf(cl_program program) {
  size_t size = 0;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr);
  std::string binary(size, '\0');
  std::array starts = {binary.data()};
  return clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(starts), &starts, nullptr) == CL_SUCCESS ? binary : "";
}

// Drivers trust a binary, so they see none that is cut short.
std::string ChecksumLine(std::string_view binary) {
  return std::to_string(std::hash<std::string_view>()(binary)) + "\n";
}

// A file is the key, the checksum and the binary. It gets its name when it is whole.
void Store(const fs::path& path, const std::string& key, const std::string& binary) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const fs::path partial = path.string() + "." + std::to_string(gettid());
  if (!binary.empty() && (std::ofstream(partial, std::ios::binary) << key << ChecksumLine(binary) << binary).flush())
    fs::rename(partial, path, ignored);
  fs::remove(partial, ignored);
}

}  // namespace

Builder::Builder(cl_context context, cl_device_id device, fs::path folder)
    : context_(context), device_(device), folder_(std::move(folder)) {}

BuiltProgram Builder::Build(const std::string& source) const {
  if (folder_.empty()) return FromSource(source);
  const std::string key = DeviceText(device_, CL_DEVICE_NAME) + "\n" + DeviceText(device_, CL_DEVICE_VERSION) + "\n" +
                          DeviceText(device_, CL_DRIVER_VERSION) + "\n" + kOptions + "\n" + source + '\0';
  const fs::path path = folder_ / std::to_string(std::hash<std::string>()(key) % kMaxFiles);
  if (BuiltProgram cached = FromFile(path, key)) return cached;
  BuiltProgram program = FromSource(source);
  Store(path, key, BinaryOf(program.get()));
  return program;
}

BuiltProgram Builder::FromSource(const std::string& source) const {
  const char* text = source.c_str();
  auto program =
      Create<BuiltProgram>("clCreateProgramWithSource", clCreateProgramWithSource, context_, 1, &text, nullptr);
  if (clBuildProgram(program.get(), 1, &device_, kOptions, nullptr, nullptr) != CL_SUCCESS)
    throw DeviceError("a kernel does not build: " + BuildLog(program.get(), device_));
  return program;
}

BuiltProgram Builder::FromFile(const fs::path& path, const std::string& key) const {
  std::ifstream file(path, std::ios::binary);
  const std::string contents(std::istreambuf_iterator<char>(file), {});
  if (!contents.starts_with(key)) return nullptr;
  const std::string_view rest = std::string_view(contents).substr(key.size());
  const std::string_view binary = rest.substr(rest.find('\n') + 1);
  if (!rest.starts_with(ChecksumLine(binary))) return nullptr;
  const size_t size = binary.size();
  const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
  BuiltProgram program(clCreateProgramWithBinary(context_, 1, &device_, &size, &start, nullptr, nullptr));
  const bool is_usable =
      program && clBuildProgram(program.get(), 1, &device_, kOptions, nullptr, nullptr) == CL_SUCCESS;
  return is_usable ? std::move(program) : nullptr;
}

}  // namespace whittle::kernels::opencl
