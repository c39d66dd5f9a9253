#include "core/runtime/program/runnable.h"

#include <onnx/onnx_pb.h>
#include <onnx/shape_inference/implementation.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "core/runtime/program/weightless.h"
#include "core/tensor/magnitudes.h"
#include "core/tensor/numbers.h"

namespace whittle::runtime {
namespace {

using onnx::AttributeProto, onnx::TensorProto;

// Shape inference reads small constants, and cannot reach those outside the model.
constexpr size_t kMaxEmbeddedBytes = 8192;
// Smaller tensors are mostly settings, such as the scales of a Resize.
constexpr size_t kMinJitteredBytes = 64;

std::string WidenToFloats(DType half, std::string_view bytes) {
  std::vector<uint16_t> bits(bytes.size() / sizeof(uint16_t));
  std::ranges::copy(bytes.substr(0, bits.size() * sizeof(uint16_t)), reinterpret_cast<char*>(bits.data()));
  std::vector<float> floats(bits.size());
  Widen(half, bits, floats.data());
  return {reinterpret_cast<const char*>(floats.data()), floats.size() * sizeof(float)};
}

// Moves floats, and the bit patterns of float16 values, out of their own fields.
void MakeRaw(TensorProto& tensor) {
  if (tensor.data_type() == TensorProto::FLOAT && !tensor.float_data().empty()) {
    tensor.set_raw_data(tensor.float_data().data(), tensor.float_data_size() * sizeof(float));
    tensor.clear_float_data();
  }
  if ((tensor.data_type() == TensorProto::BFLOAT16 || tensor.data_type() == TensorProto::FLOAT16) &&
      !tensor.int32_data().empty()) {
    const std::vector<uint16_t> bits(tensor.int32_data().begin(), tensor.int32_data().end());
    tensor.set_raw_data(bits.data(), bits.size() * sizeof(uint16_t));
    tensor.clear_int32_data();
  }
}

bool NamesElementType(const AttributeProto& attribute) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"to", "dtype", "output_dtype", "output_datatype", "stash_type", "precision", "softmax_precision"});
  return attribute.has_i() && std::ranges::contains(kNames, attribute.name());
}

// With its optimizations off, the runtime fails to load a Cast from float16 to float16, which float16 converters leave
// behind.
void ReplaceIdleCasts(onnx::GraphProto& graph) {
  std::set<std::string_view> halves;
  for (const onnx::ValueInfoProto& value : graph.value_info()) {
    if (value.type().tensor_type().elem_type() == TensorProto::FLOAT16) halves.insert(value.name());
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    const auto to = std::ranges::find(node.attribute(), "to", &AttributeProto::name);
    if (node.op_type() != "Cast" || !node.domain().empty() || node.input_size() != 1 ||
        !halves.contains(node.input(0)) || to == node.attribute().end() || to->i() != TensorProto::FLOAT16)
      continue;
    node.set_op_type("Identity");
    node.clear_attribute();
  }
}

// Only the main graph's initializers can stay outside here. For the others, this asks what a runtime would say.
RunResult<> RefuseExternalOperands(std::string_view serialized) {
  onnx::ModelProto model;
  if (!model.ParseFromString(serialized)) return {};
  try {
    onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(),
                                       onnx::ShapeInferenceOptions(/*check_type_val=*/false, /*strict_mode_val=*/1));
  } catch (const std::exception& error) {
    if (std::string_view(error.what()).contains("external tensors"))
      return std::unexpected(OrtError{.message = "an operand that shape inference reads lies in a data file"});
  }
  return {};
}

class Adapter {
 public:
  Adapter(const FetchDataFile& fetch, const SessionOptions& options) : fetch_(fetch), options_(options) {}

  RunResult<Runnable> Run(std::string_view serialized) && {
    onnx::ModelProto model;
    if (!model.ParseFromString(serialized)) return Changed();
    model.clear_training_info();
    if (options_.omits_weights) MakeWeightsInputs(model);
    WHITTLE_TRY(Adapt(*model.mutable_graph(), /*is_main=*/true));
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      for (onnx::NodeProto& node : *function.mutable_node()) WHITTLE_TRY(Adapt(node));
      for (AttributeProto& attribute : *function.mutable_attribute_proto()) WHITTLE_TRY(Adapt(attribute));
      Widen(*function.mutable_value_info());
    }
    if (has_embedded_operand_) WHITTLE_TRY(RefuseExternalOperands(serialized));
    runnable_.model = model.SerializeAsString();
    return std::move(runnable_);
  }

 private:
  static std::unexpected<OrtError> Changed() {
    return std::unexpected(OrtError{"the model's files have changed while in use", OrtError::Kind::kStarved});
  }

  bool Widens(int64_t dtype) const {
    return dtype == TensorProto::BFLOAT16 || (dtype == TensorProto::FLOAT16 && options_.measured_weight_files);
  }

  void Widen(onnx::TypeProto& type) const {
    if (Widens(type.tensor_type().elem_type())) type.mutable_tensor_type()->set_elem_type(TensorProto::FLOAT);
    if (type.sequence_type().has_elem_type()) Widen(*type.mutable_sequence_type()->mutable_elem_type());
    if (type.optional_type().has_elem_type()) Widen(*type.mutable_optional_type()->mutable_elem_type());
  }

  void Widen(google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values) const {
    for (onnx::ValueInfoProto& value : values) {
      if (value.has_type()) Widen(*value.mutable_type());
    }
  }

  RunResult<> Adapt(onnx::GraphProto& graph, bool is_main) {
    for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) Widen(*values);
    ReplaceIdleCasts(graph);
    for (TensorProto& tensor : *graph.mutable_initializer()) WHITTLE_TRY(Adapt(tensor, /*may_stay_outside=*/is_main));
    for (onnx::SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) WHITTLE_TRY(Adapt(sparse));
    for (onnx::NodeProto& node : *graph.mutable_node()) WHITTLE_TRY(Adapt(node));
    return {};
  }

  RunResult<> Adapt(onnx::NodeProto& node) {
    for (AttributeProto& attribute : *node.mutable_attribute()) WHITTLE_TRY(Adapt(attribute));
    if (MayBeRandom(node.op_type()) && (node.domain().empty() || node.domain() == "ai.onnx")) Seed(node);
    return {};
  }

  RunResult<> Adapt(AttributeProto& attribute) {
    if (NamesElementType(attribute) && Widens(attribute.i())) attribute.set_i(TensorProto::FLOAT);
    if (attribute.has_tp()) Widen(*attribute.mutable_tp());
    if (attribute.has_t()) WHITTLE_TRY(Adapt(*attribute.mutable_t()));
    if (attribute.has_sparse_tensor()) WHITTLE_TRY(Adapt(*attribute.mutable_sparse_tensor()));
    if (attribute.has_g()) WHITTLE_TRY(Adapt(*attribute.mutable_g(), /*is_main=*/false));
    for (TensorProto& tensor : *attribute.mutable_tensors()) WHITTLE_TRY(Adapt(tensor));
    for (onnx::SparseTensorProto& sparse : *attribute.mutable_sparse_tensors()) WHITTLE_TRY(Adapt(sparse));
    for (onnx::GraphProto& body : *attribute.mutable_graphs()) WHITTLE_TRY(Adapt(body, /*is_main=*/false));
    return {};
  }

  RunResult<> Adapt(onnx::SparseTensorProto& sparse) {
    WHITTLE_TRY(Adapt(*sparse.mutable_values()));
    return Adapt(*sparse.mutable_indices());
  }

  RunResult<> Adapt(TensorProto& tensor, bool may_stay_outside = false) {
    const bool widens = Widens(tensor.data_type());
    const bool changes = widens || (options_.jitters && IsFloatingPoint(static_cast<DType>(tensor.data_type())));
    const bool was_outside = tensor.data_location() == TensorProto::EXTERNAL;
    // A runtime refuses an external operand that shape inference reads, and so must this one.
    const auto stays_outside = [&](size_t size) {
      if (size <= kMaxEmbeddedBytes) return was_outside && size > 0 && !options_.embeds_small_tensors;
      return true;
    };
    if (was_outside) {
      const std::string_view bytes = WHITTLE_TRY(FindExternalData(tensor));
      tensor.clear_data_location();
      tensor.clear_external_data();
      if (may_stay_outside && !changes && stays_outside(bytes.size())) {
        PlaceOutside(tensor, bytes);
        return {};
      }
      has_embedded_operand_ |= bytes.size() <= kMaxEmbeddedBytes && stays_outside(bytes.size());
      tensor.set_raw_data(bytes);
    }
    if (changes) MakeRaw(tensor);
    if (widens) {
      tensor.set_raw_data(WidenToFloats(static_cast<DType>(tensor.data_type()), tensor.raw_data()));
      tensor.set_data_type(TensorProto::FLOAT);
    }
    if (options_.jitters && tensor.raw_data().size() >= kMinJitteredBytes) {
      Jitter(static_cast<DType>(tensor.data_type()), *tensor.mutable_raw_data());
    }
    if (may_stay_outside && stays_outside(tensor.raw_data().size())) {
      const std::shared_ptr<const std::string> bytes(tensor.release_raw_data());
      runnable_.owners.push_back(bytes);
      PlaceOutside(tensor, *bytes);
    }
    return {};
  }

  RunResult<std::string_view> FindExternalData(const TensorProto& tensor) {
    const int64_t count = CountElements(Ints(tensor.dims().begin(), tensor.dims().end())).value_or(0);
    const size_t size = PackedSize(static_cast<DType>(tensor.data_type()), count);
    if (options_.omits_weights) return StandIn(size);
    std::string location;
    size_t offset = 0;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset")
        std::from_chars(entry.value().data(), entry.value().data() + entry.value().size(), offset);
    }
    if (!mapped_.contains(location)) {
      const Mapping mapping = WHITTLE_TRY(Map(*fetch_(location)));
      runnable_.owners.push_back(mapping.owner);
      mapped_[location] = mapping.bytes;
    }
    const std::string_view file = mapped_[location];
    if (offset > file.size() || size > file.size() - offset) return Changed();
    return file.substr(offset, size);
  }

  // For the few weights that cannot be inputs. Not zeros, which the runtime refuses as a divisor.
  std::string_view StandIn(size_t size) {
    const auto bytes = std::make_shared<const std::string>(size, '\1');
    runnable_.owners.push_back(bytes);
    return *bytes;
  }

  void PlaceOutside(TensorProto& tensor, std::string_view bytes) {
    tensor.clear_raw_data();
    tensor.clear_external_data();
    tensor.set_data_location(TensorProto::EXTERNAL);
    auto& location = *tensor.add_external_data();
    location.set_key("location");
    location.set_value(std::to_string(runnable_.weights.size()));
    runnable_.weights.push_back(bytes);
  }

  void Seed(onnx::NodeProto& node) const {
    // Before opset 12, Dropout has no seed and no operand that could switch it on.
    const bool is_dropout = node.op_type() == "Dropout";
    if (node.output().empty() || (is_dropout && node.input_size() < 3)) return;
    if (std::ranges::any_of(node.attribute(), [](const AttributeProto& each) { return each.name() == "seed"; })) return;
    const auto own = options_.seeded_apart.find(RandomKey(node.name(), node.output(0)));
    const int64_t seed = 1 + std::distance(own, options_.seeded_apart.end());
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name("seed");
    attribute.set_type(is_dropout ? AttributeProto::INT : AttributeProto::FLOAT);
    is_dropout ? attribute.set_i(seed) : attribute.set_f(static_cast<float>(seed));
  }

  const FetchDataFile& fetch_;
  const SessionOptions& options_;
  std::map<std::string, std::string_view> mapped_;
  bool has_embedded_operand_ = false;
  Runnable runnable_;
};

}  // namespace

RunResult<Mapping> Map(const File& file) {
  if (file.size() == 0) return Mapping{};
  const int64_t lead = file.start() % sysconf(_SC_PAGESIZE);
  const size_t length = lead + file.size();
  void* pages = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file.descriptor(), file.start() - lead);
  if (pages == MAP_FAILED)
    return std::unexpected(OrtError{FailFromErrno("map", file.label()).error().message, OrtError::Kind::kStarved});
  return Mapping{.bytes = std::string_view(static_cast<const char*>(pages), length).substr(lead),
                 .owner = std::shared_ptr<void>(pages, [length](void* start) { munmap(start, length); })};
}

RunResult<Runnable> MakeRunnable(std::string_view model, const FetchDataFile& fetch, const SessionOptions& options) {
  return Adapter(fetch, options).Run(model);
}

}  // namespace whittle::runtime
