#include "core/runtime/program/ort.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

namespace whittle::runtime {
namespace {

using Kind = OrtError::Kind;

struct Library {
  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
  Heap* heap = nullptr;  // It lives as long as the process.
};

Library library;

const OrtApi& Api() { return *library.api; }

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

RunResult<void> Check(OrtStatus* status) {
  if (status == nullptr) return {};
  const std::string message = Api().GetErrorMessage(status);
  const Kind kind = KindOf(Api().GetErrorCode(status), message);
  Api().ReleaseStatus(status);
  return std::unexpected(OrtError{.message = WithoutSourcePlaces(message), .kind = kind});
}

template <class Function, class... Arguments>
RunResult<void> Call(Function OrtApi::* function, Arguments... arguments) {
  return Check((Api().*function)(arguments...));
}

// For the functions whose last parameter takes their result.
template <class T, class Function, class... Arguments>
RunResult<T> Get(Function OrtApi::* function, Arguments... arguments) {
  T result{};
  WHITTLE_TRY(Call(function, arguments..., &result));
  return result;
}

using OwnedValue = std::shared_ptr<OrtValue>;

OwnedValue Own(OrtValue* value) { return {value, Api().ReleaseValue}; }

std::vector<const char*> PointersTo(std::span<const std::string> strings) {
  std::vector<const char*> pointers;
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

RunResult<OwnedValue> ToValue(const Tensor& tensor) {
  OwnedValue value =
      Own(WHITTLE_TRY(Get<OrtValue*>(&OrtApi::CreateTensorAsOrtValue, library.heap, tensor.shape().data(),
                                     tensor.shape().size(), static_cast<ONNXTensorElementDataType>(tensor.dtype()))));
  if (tensor.dtype() == DType::kString) {
    WHITTLE_TRY(
        Call(&OrtApi::FillStringTensor, value.get(), PointersTo(tensor.strings()).data(), tensor.strings().size()));
  } else {
    std::ranges::copy(tensor.bytes().view(),
                      static_cast<char*>(WHITTLE_TRY(Get<void*>(&OrtApi::GetTensorMutableData, value.get()))));
  }
  return value;
}

RunResult<Tensor> ToTensor(OrtValue* value) {
  const std::shared_ptr<OrtTensorTypeAndShapeInfo> info(
      WHITTLE_TRY(Get<OrtTensorTypeAndShapeInfo*>(&OrtApi::GetTensorTypeAndShape, value)),
      Api().ReleaseTensorTypeAndShapeInfo);
  const auto dtype =
      static_cast<DType>(WHITTLE_TRY(Get<ONNXTensorElementDataType>(&OrtApi::GetTensorElementType, info.get())));
  Ints shape(WHITTLE_TRY(Get<size_t>(&OrtApi::GetDimensionsCount, info.get())));
  WHITTLE_TRY(Call(&OrtApi::GetDimensions, info.get(), shape.data(), shape.size()));
  const int64_t count = CountElements(shape).value_or(0);
  if (dtype != DType::kString) {
    const auto* data = static_cast<const char*>(WHITTLE_TRY(Get<void*>(&OrtApi::GetTensorMutableData, value)));
    return Tensor(dtype, shape, Bytes(std::string(data, data + PackedSize(dtype, count))));
  }
  std::vector<std::string> strings(count);
  for (size_t i = 0; i < strings.size(); ++i) {
    strings[i].resize(WHITTLE_TRY(Get<size_t>(&OrtApi::GetStringTensorElementLength, value, i)));
    WHITTLE_TRY(Call(&OrtApi::GetStringTensorElement, value, strings[i].size(), i, strings[i].data()));
  }
  return Tensor(shape, std::move(strings));
}

RunResult<void> Flatten(OrtValue* value, Answer& answer) {
  if (value == nullptr || WHITTLE_TRY(Get<int>(&OrtApi::HasValue, value)) == 0) return {};
  if (WHITTLE_TRY(Get<int>(&OrtApi::IsTensor, value)) != 0) {
    answer.push_back(WHITTLE_TRY(ToTensor(value)));
    return {};
  }
  const auto items = static_cast<int>(WHITTLE_TRY(Get<size_t>(&OrtApi::GetValueCount, value)));
  for (int i = 0; i < items; ++i) {
    WHITTLE_TRY(Flatten(Own(WHITTLE_TRY(Get<OrtValue*>(&OrtApi::GetValue, value, i, library.heap))).get(), answer));
  }
  return {};
}

RunResult<void> AddWeights(OrtSessionOptions* options, const std::vector<std::string_view>& weights) {
  std::vector<std::string> locations;
  std::vector<char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view weight : weights) {
    locations.push_back(std::to_string(locations.size()));
    // The runtime only reads them.
    starts.push_back(const_cast<char*>(weight.data()));
    sizes.push_back(weight.size());
  }
  return Call(&OrtApi::AddExternalInitializersFromFilesInMemory, options, PointersTo(locations).data(), starts.data(),
              sizes.data(), weights.size());
}

}  // namespace

RunResult<std::string> LoadOrt() {
  // By its path, since another release may lie on the search path.
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("../lib/whittle/libonnxruntime.so.1");
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "OrtGetApiBase");
  if (entry == nullptr) return std::unexpected(OrtError{.message = dlerror()});
  const OrtApiBase& base = *reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
  std::string version = base.GetVersionString();
  library.api = base.GetApi(ORT_API_VERSION);
  if (library.api == nullptr) return std::unexpected(OrtError{.message = version + " is too old"});
  library.environment = WHITTLE_TRY(Get<OrtEnv*>(&OrtApi::CreateEnv, ORT_LOGGING_LEVEL_FATAL, "whittle"));
  WHITTLE_TRY(Call(&OrtApi::DisableTelemetryEvents, library.environment));
  library.heap =
      new Heap(WHITTLE_TRY(Get<OrtMemoryInfo*>(&OrtApi::CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault)));
  WHITTLE_TRY(Call(&OrtApi::RegisterAllocator, library.environment, library.heap));
  return version;
}

Heap& OrtHeap() { return *library.heap; }

RunResult<LoadedModel> LoadedModel::Load(Runnable runnable, bool optimizes) {
  const std::shared_ptr<OrtSessionOptions> options(WHITTLE_TRY(Get<OrtSessionOptions*>(&OrtApi::CreateSessionOptions)),
                                                   Api().ReleaseSessionOptions);
  WHITTLE_TRY(
      Call(&OrtApi::SetSessionGraphOptimizationLevel, options.get(), optimizes ? ORT_ENABLE_ALL : ORT_DISABLE_ALL));
  // A worker has one core, and sums then run in one order on every machine.
  WHITTLE_TRY(Call(&OrtApi::SetIntraOpNumThreads, options.get(), 1));
  // Every tensor is then a block of our heap.
  WHITTLE_TRY(Call(&OrtApi::AddSessionConfigEntry, options.get(), "session.use_env_allocators", "1"));
  WHITTLE_TRY(Call(&OrtApi::DisableCpuMemArena, options.get()));
  WHITTLE_TRY(Call(&OrtApi::DisableMemPattern, options.get()));
  // It changes last bits, and only for weights that are constants already.
  WHITTLE_TRY(Call(&OrtApi::AddSessionConfigEntry, options.get(), "session.disable_prepacking", "1"));
  // The runtime would otherwise go by the bytes, which the model's author chooses.
  WHITTLE_TRY(Call(&OrtApi::AddSessionConfigEntry, options.get(), "session.load_model_format", "ONNX"));
  WHITTLE_TRY(AddWeights(options.get(), runnable.weights));
  LoadedModel session;
  session.weights_ = std::move(runnable.owners);
  session.session_ = {WHITTLE_TRY(Get<OrtSession*>(&OrtApi::CreateSessionFromArray, library.environment,
                                                   runnable.model.data(), runnable.model.size(), options.get())),
                      Api().ReleaseSession};
  return session;
}

RunResult<std::vector<Answer>> LoadedModel::Run(const Feeds& feeds, const std::vector<std::string>& outputs) const {
  std::vector<const char*> names;
  std::vector<OwnedValue> owned;
  std::vector<const OrtValue*> inputs;
  for (const auto& [name, tensor] : feeds) {
    names.push_back(name.c_str());
    inputs.push_back(owned.emplace_back(WHITTLE_TRY(ToValue(tensor))).get());
  }
  std::vector<OrtValue*> results(outputs.size());
  WHITTLE_TRY(Call(&OrtApi::Run, session_.get(), nullptr, names.data(), inputs.data(), inputs.size(),
                   PointersTo(outputs).data(), outputs.size(), results.data()));
  for (OrtValue* result : results) owned.push_back(Own(result));
  std::vector<Answer> answers(outputs.size());
  for (size_t i = 0; i < results.size(); ++i) WHITTLE_TRY(Flatten(results[i], answers[i]));
  return answers;
}

}  // namespace whittle::runtime
