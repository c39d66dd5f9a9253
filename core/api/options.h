// What a request may ask for. proto/whittle/v1/options.proto documents each field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whittle {

enum class Device : uint8_t { kAuto, kCpu, kOpenCl, kGpu };
enum class Numerics : uint8_t { kRounding, kExact };
enum class Weights : uint8_t { kAuto, kInline, kExternal, kSame };
enum class Target : uint8_t { kOnnx, kPortable, kOnnxRuntime, kShader };
enum class Precision : uint8_t { kSame, kFloat16, kBfloat16, kFloat32 };
enum class WeightType : uint8_t { kNone, kInt8, kInt4 };

// A job's model file has this name among its results, wherever the caller then puts it.
inline constexpr std::string_view kResultModelName = "model.onnx";

struct DimRange {
  std::string name;
  int64_t min = 0;
  int64_t max = 0;
};

struct InputShape {
  std::string name;
  std::vector<int64_t> sizes;
};

struct Binding {
  std::string name;
  std::string file;
  std::string npy;
};

struct Options {
  std::optional<Device> device;  // Unset means the server's choice, or kAuto.
  Numerics numerics = Numerics::kRounding;
  Weights weights = Weights::kAuto;
  std::optional<int64_t> max_growth_bytes;
  std::vector<std::string> skip;
  std::vector<std::string> only;
  std::string data_file_name = "model.onnx.data";
  std::vector<DimRange> dims;
  std::vector<InputShape> input_shapes;
  Target target = Target::kOnnx;
  std::optional<int64_t> opset;
  bool keeps_training = false;
  bool freezes_initializers = false;
  bool keeps_last_token = false;
  std::vector<std::string> keep;
  bool verifies = false;
  bool allows_unverified = false;
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
  bool is_dry_run = false;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> unused_outputs;
  std::vector<Binding> bindings;
  Precision precision = Precision::kSame;  // The protocol's `dtype`.
  bool converts_io = false;
  std::string calibration_file;
  std::optional<double> max_error;
  std::vector<std::string> keep_precision;
  WeightType quantize = WeightType::kNone;
  std::optional<int64_t> block_size;
  std::vector<std::string> variants;
  std::vector<std::string> variant_data_file_names;
  std::string sample_file;  // The protocol has it beside the options.
};

}  // namespace whittle
