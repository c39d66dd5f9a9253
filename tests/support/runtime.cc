#include "tests/support/runtime.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <malloc.h>
#define ORT_API_MANUAL_INIT
#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <random>
#include <ranges>

#include "tests/support/files.h"

namespace whittle::test {
namespace {

Ort::Env& Environment() {
  static auto* environment = [] {
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    void* library = dlopen(ProgramPath("../lib/whittle/libonnxruntime.so.1").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    Ort::InitApi(
        reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION));
    auto* made = new Ort::Env(ORT_LOGGING_LEVEL_FATAL);
    made->DisableTelemetryEvents();
    return made;
  }();
  return *environment;
}

template <class Body>
void WithElementType(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::kFloat:
      return body(float{});
    case DType::kDouble:
      return body(double{});
    case DType::kFloat16:
      return body(_Float16{});
    case DType::kBfloat16:
      return body(__bf16{});
    case DType::kBool:
      return body(bool{});
    case DType::kInt8:
      return body(int8_t{});
    case DType::kUint8:
      return body(uint8_t{});
    case DType::kInt16:
      return body(int16_t{});
    case DType::kUint16:
      return body(uint16_t{});
    case DType::kInt32:
      return body(int32_t{});
    case DType::kUint32:
      return body(uint32_t{});
    case DType::kInt64:
      return body(int64_t{});
    case DType::kUint64:
      return body(uint64_t{});
    default:
      throw std::logic_error("the tests cannot hold " + NameOf(dtype));
  }
}

Ort::Value ToValue(const Numbers& numbers) {
  if (CountElements(numbers.shape) != std::ssize(numbers.values))
    throw std::runtime_error(fmt::format("a feed of shape {} has {} values", numbers.shape, numbers.values.size()));
  Ort::Value value =
      Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), numbers.shape.data(), numbers.shape.size(),
                               static_cast<ONNXTensorElementDataType>(numbers.dtype));
  WithElementType(numbers.dtype, [&]<class T>(T) {
    std::ranges::transform(numbers.values, value.GetTensorMutableData<T>(),
                           [](long double x) { return static_cast<T>(x); });
  });
  return value;
}

Numbers ToNumbers(const Ort::Value& value) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  Numbers numbers{.dtype = static_cast<DType>(info.GetElementType()), .shape = info.GetShape()};
  WithElementType(numbers.dtype, [&]<class T>(T) {
    for (const T x : std::span(value.GetTensorData<T>(), info.GetElementCount()))
      numbers.values.push_back(static_cast<long double>(x));
  });
  return numbers;
}

Answers RunOnce(Ort::Session& session, const Feeds& feeds) {
  std::vector<const char*> input_names;
  std::vector<Ort::Value> inputs;
  for (const auto& [name, numbers] : feeds) {
    input_names.push_back(name.c_str());
    inputs.push_back(ToValue(numbers));
  }
  const std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char*> output_names(names.size());
  std::ranges::transform(names, output_names.begin(), &std::string::c_str);
  Answers answers;
  for (const Ort::Value& output :
       session.Run({}, input_names.data(), inputs.data(), inputs.size(), output_names.data(), names.size())) {
    answers.push_back(ToNumbers(output));
  }
  return answers;
}

bool IsClose(long double wanted, long double got, DType dtype, Tolerance tolerance) {
  if (std::isnan(wanted) || std::isnan(got)) return std::isnan(wanted) && std::isnan(got);
  if (tolerance == Tolerance::kNone) return wanted == got && std::signbit(wanted) == std::signbit(got);
  if (wanted == got || !IsFloatingPoint(dtype) || std::isinf(wanted)) return wanted == got;
  const long double relative = dtype == DType::kDouble    ? 1e-9
                               : dtype == DType::kFloat   ? 1e-4
                               : dtype == DType::kFloat16 ? 1e-2
                                                          : 4e-2;
  return std::abs(wanted - got) <= relative * (std::abs(wanted) + 1);
}

// The size of an axis of a value, if the model declares it as a number. Otherwise 0.
int64_t DeclaredSize(const onnx::GraphProto& graph, const std::string& name, int64_t axis) {
  Ints shape;
  if (const auto weight = std::ranges::find(graph.initializer(), name, &onnx::TensorProto::name);
      weight != graph.initializer().end())
    shape.assign_range(weight->dims());
  if (const auto input = std::ranges::find(graph.input(), name, &onnx::ValueInfoProto::name);
      input != graph.input().end())
    shape.assign_range(input->type().tensor_type().shape().dim() |
                       std::views::transform(&onnx::TensorShapeProto::Dimension::dim_value));
  const int64_t place = axis < 0 ? axis + std::ssize(shape) : axis;
  return place >= 0 && place < std::ssize(shape) ? shape[place] : 0;
}

// An input that only indexes tables may name any of their rows. Others are 0 or 1, which suit a mask and a count alike.
int64_t IntegerLimit(const onnx::GraphProto& graph, const std::string& input) {
  std::optional<int64_t> limit;
  for (const onnx::NodeProto& node : graph.node()) {
    if (!std::ranges::contains(node.input(), input)) continue;
    const bool indexes = node.op_type() == "Gather" && node.input(0) != input;
    const int64_t rows =
        indexes ? DeclaredSize(graph, node.input(0), node.attribute().empty() ? 0 : node.attribute(0).i()) : 0;
    limit = std::min(limit.value_or(rows), rows);
  }
  return limit.value_or(0) > 0 ? limit.value_or(0) : 2;
}

}  // namespace

Feeds RandomFeeds(const onnx::ModelProto& model, const Sizes& sizes, unsigned seed) {
  std::mt19937 random(seed);
  Feeds feeds;
  for (const auto& input : model.graph().input()) {
    if (std::ranges::contains(model.graph().initializer(), input.name(), &onnx::TensorProto::name)) continue;
    Numbers& numbers = feeds[input.name()];
    numbers.dtype = static_cast<DType>(input.type().tensor_type().elem_type());
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      numbers.shape.push_back(dim.has_dim_value()               ? dim.dim_value()
                              : sizes.contains(dim.dim_param()) ? sizes.at(dim.dim_param())
                                                                : 3);
    }
    numbers.values.resize(CountElements(numbers.shape).value_or(0));
    const int64_t limit = IntegerLimit(model.graph(), input.name());
    for (long double& value : numbers.values) {
      value = IsFloatingPoint(numbers.dtype) ? std::normal_distribution<float>()(random)
                                             : static_cast<float>(random() % limit);
    }
  }
  return feeds;
}

std::vector<std::expected<Answers, std::string>> RunEach(const std::string& model, const std::vector<Feeds>& trials) {
  Ort::Env& environment = Environment();
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL)
      .SetIntraOpNumThreads(1)
      .AddConfigEntry("session.disable_prepacking", "1");
  std::optional<Ort::Session> session;
  std::vector<std::expected<Answers, std::string>> answers;
  for (const Feeds& feeds : trials) {
    try {
      answers.emplace_back(
          RunOnce(session ? *session : session.emplace(environment, model.data(), model.size(), options), feeds));
    } catch (const Ort::Exception& error) {
      answers.emplace_back(std::unexpect, error.what());
    }
  }
  return answers;
}

std::expected<std::vector<Answers>, std::string> Run(const std::string& model, const std::vector<Feeds>& trials) {
  std::vector<Answers> all;
  for (const auto& answers : RunEach(model, trials)) all.push_back(WHITTLE_TRY(answers));
  return all;
}

bool DependsOnStrayMemory(const std::string& model, const Feeds& feeds) {
  const auto run_on_heap_of = [&](int filler) {
    mallopt(M_PERTURB, filler);
    auto answers = RunEach(model, {feeds}).front();
    mallopt(M_PERTURB, 0);
    return answers;
  };
  // As floats, these bytes and their complements are ordinary numbers of both signs.
  const auto first = run_on_heap_of(0x41);
  const auto second = run_on_heap_of(0xBF);
  return first && second && !Difference(*first, *second, Tolerance::kNone).empty();
}

std::string Difference(const Answers& wanted, const Answers& got, Tolerance tolerance) {
  if (wanted.size() != got.size()) return "the number of outputs differs";
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i].dtype != got[i].dtype || wanted[i].shape != got[i].shape) {
      return fmt::format("output {} is {}{}, not {}{}", i, NameOf(got[i].dtype), got[i].shape, NameOf(wanted[i].dtype),
                         wanted[i].shape);
    }
    for (size_t at = 0; at < wanted[i].values.size(); ++at) {
      if (IsClose(wanted[i].values[at], got[i].values[at], wanted[i].dtype, tolerance)) continue;
      return fmt::format("element {} of output {} is {}, not {}", at, i, got[i].values[at], wanted[i].values[at]);
    }
  }
  return "";
}

std::string Difference(const std::string& original, const std::string& optimized, const std::vector<Feeds>& trials,
                       Tolerance tolerance) {
  const auto wanted = Run(original, trials);
  if (!wanted) throw std::runtime_error("the original does not run: " + wanted.error());
  const auto got = Run(optimized, trials);
  if (!got) return "the result does not run: " + got.error();
  for (size_t trial = 0; trial < trials.size(); ++trial) {
    const std::string difference = Difference((*wanted)[trial], (*got)[trial], tolerance);
    if (!difference.empty()) return fmt::format("in trial {}, {}", trial, difference);
  }
  return "";
}

}  // namespace whittle::test
