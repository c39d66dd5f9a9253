#include "core/runtime/program/ort.h"

#include <dlfcn.h>
#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <algorithm>
#include <filesystem>
#include <span>

namespace whittle::runtime {
namespace {

using Kind = OrtError::Kind;

// Both live as long as the process.
Ort::Env* environment = nullptr;
Heap* heap = nullptr;

// Errors start with the places in the runtime's source that they passed through.
std::string WithoutSourcePlaces(std::string message) {
  for (size_t at = 0; (at = message.find("/onnxruntime/", at)) != std::string::npos;) {
    const size_t start = message.find_last_of(" \n", at) + 1;
    message.erase(start, message.find(' ', at) - start);
    at = start;
  }
  std::ranges::replace(message, '\n', ' ');
  return message;
}

Kind KindOf(OrtErrorCode code, std::string_view message) {
  if (message.contains("std::bad_alloc")) return Kind::kStarved;
  const bool is_unsupported = code == ORT_NOT_IMPLEMENTED || message.contains("official released onnx opset") ||
                              message.contains("Unsupported model IR version");
  return is_unsupported ? Kind::kUnsupported : Kind::kRefused;
}

std::unexpected<OrtError> ErrorOf(const Ort::Exception& error) {
  return std::unexpected(
      OrtError{.message = WithoutSourcePlaces(error.what()), .kind = KindOf(error.GetOrtErrorCode(), error.what())});
}

std::vector<const char*> PointersTo(std::span<const std::string> strings) {
  std::vector<const char*> pointers;
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

Ort::Value ToValue(const Tensor& tensor) {
  Ort::Value value = Ort::Value::CreateTensor(heap, tensor.shape().data(), tensor.shape().size(),
                                              static_cast<ONNXTensorElementDataType>(tensor.dtype()));
  if (tensor.dtype() == DType::kString) {
    value.FillStringTensor(PointersTo(tensor.strings()).data(), tensor.strings().size());
  } else {
    std::ranges::copy(tensor.bytes().view(), value.GetTensorMutableData<char>());
  }
  return value;
}

Tensor ToTensor(const Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const auto dtype = static_cast<DType>(info.GetElementType());
  const Ints shape = info.GetShape();
  const int64_t count = CountElements(shape).value_or(0);
  if (dtype != DType::kString) {
    const auto* data = value.GetTensorData<char>();
    return {dtype, shape, Bytes(std::string(data, data + PackedSize(dtype, count)))};
  }
  std::vector<std::string> strings;
  for (int64_t i = 0; i < count; ++i) strings.push_back(value.GetStringTensorElement(i));
  return {shape, std::move(strings)};
}

void Flatten(const Ort::Value& value, OutputValue& tensors) {
  if (value == nullptr || !value.HasValue()) return;
  if (value.IsTensor()) return tensors.push_back(ToTensor(value));
  for (size_t i = 0; i < value.GetCount(); ++i) Flatten(value.GetValue(static_cast<int>(i), heap), tensors);
}

void AddWeights(Ort::SessionOptions& options, const std::vector<std::string_view>& weights) {
  std::vector<std::string> locations;
  std::vector<char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view weight : weights) {
    locations.push_back(std::to_string(locations.size()));
    // The runtime only reads them.
    starts.push_back(const_cast<char*>(weight.data()));
    sizes.push_back(weight.size());
  }
  options.AddExternalInitializersFromFilesInMemory(locations, starts, sizes);
}

}  // namespace

RunResult<std::string> LoadOrt() try {
  // By its path, since another release may lie on the search path.
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("../lib/whittle/libonnxruntime.so.1");
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "OrtGetApiBase");
  if (entry == nullptr) return std::unexpected(OrtError{.message = dlerror()});
  const OrtApiBase& base = *reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
  std::string version = base.GetVersionString();
  const OrtApi* api = base.GetApi(ORT_API_VERSION);
  if (api == nullptr) return std::unexpected(OrtError{.message = version + " is too old"});
  Ort::InitApi(api);
  environment = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "whittle");
  environment->DisableTelemetryEvents();
  heap = new Heap(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault).release());
  environment->RegisterAllocator(heap);
  return version;
} catch (const Ort::Exception& error) {
  return ErrorOf(error);
}

Heap& OrtHeap() { return *heap; }

RunResult<LoadedModel> LoadedModel::Load(Runnable runnable, bool optimizes, MeasuringOps* measuring) try {
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(optimizes ? ORT_ENABLE_ALL : ORT_DISABLE_ALL);
  // A worker has one core, and sums then run in one order on every machine.
  options.SetIntraOpNumThreads(1);
  // Every tensor is then a block of our heap.
  options.AddConfigEntry("session.use_env_allocators", "1").DisableCpuMemArena().DisableMemPattern();
  // It changes last bits, and only for weights that are constants already.
  options.AddConfigEntry("session.disable_prepacking", "1");
  // The runtime would otherwise go by the bytes, which the model's author chooses.
  options.AddConfigEntry("session.load_model_format", "ONNX");
  AddWeights(options, runnable.weights);
  if (measuring != nullptr) measuring->AddTo(options);
  LoadedModel loaded;
  loaded.weights_ = std::move(runnable.owners);
  loaded.session_ = std::make_shared<Ort::Session>(*environment, runnable.model.data(), runnable.model.size(), options);
  return loaded;
} catch (const Ort::Exception& error) {
  return ErrorOf(error);
}

RunResult<std::vector<OutputValue>> LoadedModel::Run(const Feeds& feeds, const std::vector<std::string>& outputs) const
    try {
  std::vector<const char*> names;
  std::vector<Ort::Value> inputs;
  for (const auto& [name, tensor] : feeds) {
    names.push_back(name.c_str());
    inputs.push_back(ToValue(tensor));
  }
  std::vector<OutputValue> output_values;
  for (const Ort::Value& result : session_->Run(Ort::RunOptions(nullptr), names.data(), inputs.data(), inputs.size(),
                                                PointersTo(outputs).data(), outputs.size()))
    Flatten(result, output_values.emplace_back());
  return output_values;
} catch (const Ort::Exception& error) {
  return ErrorOf(error);
}

}  // namespace whittle::runtime
