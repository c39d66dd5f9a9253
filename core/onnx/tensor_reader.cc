#include "core/onnx/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "core/base/text.h"
#include "core/onnx/invalid.h"
#include "core/onnx/locations.h"

namespace whittle {
namespace {

using onnx::TensorProto;

// Each entry of a typed field gives its low `width` bytes.
template <class Field>
std::string Pack(const Field& entries, size_t width) {
  std::string bytes;
  for (const auto& entry : entries) bytes.append(reinterpret_cast<const char*>(&entry), std::min(width, sizeof(entry)));
  return bytes;
}

std::string PackTypedData(const TensorProto& proto) {
  const auto dtype = static_cast<DType>(proto.data_type());
  const size_t width = std::max(BitWidth(dtype) / 8, 1);
  if (dtype == DType::kFloat || dtype == DType::kComplex64) return Pack(proto.float_data(), width);
  if (dtype == DType::kDouble || dtype == DType::kComplex128) return Pack(proto.double_data(), width);
  if (dtype == DType::kUint32 || dtype == DType::kUint64) return Pack(proto.uint64_data(), width);
  return dtype == DType::kInt64 ? Pack(proto.int64_data(), width) : Pack(proto.int32_data(), width);
}

void ClearData(TensorProto& proto) {
  proto.clear_raw_data();
  proto.clear_float_data();
  proto.clear_double_data();
  proto.clear_int32_data();
  proto.clear_int64_data();
  proto.clear_uint64_data();
  proto.clear_string_data();
}

const std::string* FindEntry(const TensorProto& proto, std::string_view key) {
  const auto found = std::ranges::find(proto.external_data(), key, &onnx::StringStringEntryProto::key);
  return found == proto.external_data().end() ? nullptr : &found->value();
}

Result<int64_t> ReadCount(const TensorProto& proto, std::string_view name, std::string_view key, int64_t fallback) {
  const std::string* text = FindEntry(proto, key);
  if (text == nullptr) return fallback;
  int64_t count = -1;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, count).ptr != end || count < 0) {
    return InvalidModel(
        fmt::format("tensor {} has the external {} {}, which is no size", Quoted(name), key, Quoted(*text)));
  }
  return count;
}

bool IsExternal(const TensorProto& proto) { return proto.data_location() == TensorProto::EXTERNAL; }

std::unexpected<Error> WrongSize(std::string_view name, const Type& type, int64_t has, int64_t needs,
                                 std::string_view unit) {
  return InvalidModel(fmt::format("tensor {} has {} {}, but its type and shape {} need {}", Quoted(name), has, unit,
                                  Printable(type.ToString()), needs));
}

// Keeps what is left of the proto, now that the tensor holds the rest.
Tensor WithExtras(Tensor tensor, TensorProto& proto, Provenance provenance) {
  proto.clear_dims();
  proto.clear_data_type();
  proto.clear_external_data();
  proto.clear_data_location();
  provenance.extras = proto.SerializeAsString();
  if (!provenance.extras.empty() || !provenance.data_file.empty()) tensor.set_provenance(std::move(provenance));
  return tensor;
}

}  // namespace

Result<Tensor> TensorReader::Read(TensorProto& proto, std::string_view name) {
  const auto dtype = static_cast<DType>(proto.data_type());
  Ints shape(proto.dims().begin(), proto.dims().end());
  const Type type = Type::OfTensor(dtype, ShapeOf(shape));
  const auto count = CountElements(shape);
  if (!count || dtype <= DType::kUndefined) {
    return InvalidModel(fmt::format("tensor {} has the impossible type {}", Quoted(name), Printable(type.ToString())));
  }
  if (proto.has_segment()) return InvalidModel("tensor " + Quoted(name) + " is in segments, which no runtime reads");

  if (dtype == DType::kString) {
    if (proto.string_data_size() != *count) return WrongSize(name, type, proto.string_data_size(), *count, "strings");
    Tensor tensor(std::move(shape), {proto.string_data().begin(), proto.string_data().end()});
    ClearData(proto);
    return WithExtras(std::move(tensor), proto, {});
  }
  Provenance provenance;
  const int64_t size = PackedSize(dtype, *count);
  Bytes bytes = WHITTLE_TRY(ReadData(proto, name, size, provenance));
  if (BitWidth(dtype) > 0 && bytes.size() != size) return WrongSize(name, type, bytes.size(), size, "bytes");
  if (BitWidth(dtype) > 0 && *count <= kSmallElements) bytes = WHITTLE_TRY(bytes.InMemory());
  return WithExtras(Tensor(dtype, std::move(shape), std::move(bytes)), proto, std::move(provenance));
}

Result<Bytes> TensorReader::ReadData(TensorProto& proto, std::string_view name, int64_t size, Provenance& provenance) {
  Bytes bytes;
  if (IsExternal(proto)) {
    bytes = WHITTLE_TRY(FindExternal(proto, name, size, provenance));
  } else if (const auto in_file = skeleton_.data.find(&proto); in_file != skeleton_.data.end()) {
    bytes = in_file->second;
  } else if (proto.has_raw_data() && !proto.raw_data().empty()) {
    bytes = Bytes(std::move(*proto.mutable_raw_data()));
  } else {
    // Small integers are shorter as varints, and a model must not grow for being read and written.
    const bool is_known = BitWidth(static_cast<DType>(proto.data_type())) > 0;
    if (is_known) bytes = Bytes(PackTypedData(proto));
    provenance.extras_hold_data = !is_known || std::cmp_less(proto.ByteSizeLong(), bytes.size());
  }
  if (!provenance.extras_hold_data) ClearData(proto);
  return bytes;
}

Result<Bytes> TensorReader::FindExternal(const TensorProto& proto, std::string_view name, int64_t size,
                                         Provenance& provenance) {
  const std::string* location = FindEntry(proto, "location");
  if (location == nullptr || location->empty() || location->contains('\0')) {
    return InvalidModel("tensor " + Quoted(name) + " is external but names no file");
  }
  const std::shared_ptr<const File> file = WHITTLE_TRY(Open(*location));
  const int64_t offset = WHITTLE_TRY(ReadCount(proto, name, "offset", 0));
  const bool is_known = BitWidth(static_cast<DType>(proto.data_type())) > 0;
  const int64_t rest = std::max<int64_t>(file->size() - offset, 0);
  const int64_t length = WHITTLE_TRY(ReadCount(proto, name, "length", is_known ? size : rest));
  if (offset > file->size() || length > rest) {
    return Fail(Reason::kModelInvalid,
                fmt::format("data file {} is too short: it has {} bytes, and tensor {} needs {} from offset {}; "
                            "download or copy it again",
                            Quoted(*location), file->size(), Quoted(name), length, offset));
  }
  provenance.data_file = CanonicalLocation(*location);
  provenance.source = Bytes(file, offset, length);
  return provenance.source;
}

Result<std::shared_ptr<const File>> TensorReader::Open(const std::string& location) {
  // "./w" and "w" are one file, whereas ".." after a link may lead anywhere.
  const std::string key =
      location.contains("..") ? location : std::filesystem::path(location).lexically_normal().string();
  if (const auto found = by_location_.find(key); found != by_location_.end()) return found->second;
  const std::shared_ptr<const File> file = WHITTLE_TRY(open_data_file_(location));
  data_files_.push_back({.location = location, .file = file});
  return by_location_[key] = file;
}

Result<SparseTensor> TensorReader::Read(onnx::SparseTensorProto& proto, std::string_view name) {
  Ints shape(proto.dims().begin(), proto.dims().end());
  if (!CountElements(shape)) return InvalidModel("sparse tensor " + Quoted(name) + " has an impossible shape");
  Tensor values = WHITTLE_TRY(Read(*proto.mutable_values(), name));
  // A sparse tensor with no values may leave its indices out.
  Tensor indices = Tensor::OfInts(DType::kInt64, {0}, {});
  if (proto.has_indices()) indices = WHITTLE_TRY(Read(*proto.mutable_indices(), name));
  proto.clear_values();
  proto.clear_indices();
  proto.clear_dims();
  return SparseTensor{std::move(values), std::move(indices), std::move(shape), proto.SerializeAsString()};
}

Result<> TensorReader::Embed(TensorProto& proto) {
  if (!IsExternal(proto) && !skeleton_.data.contains(&proto)) return {};
  const int32_t data_type = proto.data_type();
  const Tensor tensor = WHITTLE_TRY(Read(proto, std::string(proto.name())));
  proto.set_data_type(data_type);
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  const Bytes bytes = WHITTLE_TRY(tensor.bytes().InMemory());
  proto.set_raw_data(bytes.view());
  return {};
}

Result<> TensorReader::Embed(onnx::SparseTensorProto& proto) {
  if (proto.has_values()) WHITTLE_TRY(Embed(*proto.mutable_values()));
  return proto.has_indices() ? Embed(*proto.mutable_indices()) : Result<>();
}

Result<> TensorReader::Embed(onnx::AttributeProto& attribute) {
  if (attribute.has_t()) WHITTLE_TRY(Embed(*attribute.mutable_t()));
  if (attribute.has_sparse_tensor()) WHITTLE_TRY(Embed(*attribute.mutable_sparse_tensor()));
  if (attribute.has_g()) WHITTLE_TRY(Embed(*attribute.mutable_g()));
  for (auto& tensor : *attribute.mutable_tensors()) WHITTLE_TRY(Embed(tensor));
  for (auto& sparse : *attribute.mutable_sparse_tensors()) WHITTLE_TRY(Embed(sparse));
  for (auto& graph : *attribute.mutable_graphs()) WHITTLE_TRY(Embed(graph));
  return {};
}

Result<> TensorReader::Embed(onnx::GraphProto& graph) {
  for (auto& tensor : *graph.mutable_initializer()) WHITTLE_TRY(Embed(tensor));
  for (auto& sparse : *graph.mutable_sparse_initializer()) WHITTLE_TRY(Embed(sparse));
  for (auto& node : *graph.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) WHITTLE_TRY(Embed(attribute));
  }
  return {};
}

}  // namespace whittle
