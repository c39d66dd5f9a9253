#include "core/onnx/tensor_writer.h"

#include "core/onnx/protos.h"

namespace whittle {
namespace {

using onnx::TensorProto;

// A page, so that a runtime can map each tensor.
constexpr int64_t kAlignment = 4096;

TensorProto HeadOf(const Tensor& tensor, const std::string& name) {
  TensorProto proto;
  WriteTensorHead(tensor, proto);
  if (!name.empty()) proto.set_name(name);
  return proto;
}

bool HasRawBytes(const Tensor& tensor) {
  return tensor.dtype() != DType::kString && !tensor.provenance().extras_hold_data;
}

void AddEntry(TensorProto& proto, std::string_view key, std::string_view value) {
  auto& entry = *proto.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

}  // namespace

TensorWriter::TensorWriter(Weights weights, const ExportOptions& options)
    : weights_(weights), data_file_name_(options.data_file_name) {
  if (weights_ != Weights::kSame) return;
  for (const std::string& name : options.input_data_files) FileNamed(name);
}

Rope TensorWriter::EncodeWeight(const Tensor& tensor, const std::string& name) {
  const std::string home = HomeOf(tensor);
  if (home.empty()) return EncodeInline(tensor, name);
  TensorProto proto = HeadOf(tensor, name);
  proto.set_data_location(TensorProto::EXTERNAL);
  AddEntry(proto, "location", home);
  AddEntry(proto, "offset", std::to_string(Place(tensor.bytes(), home)));
  AddEntry(proto, "length", std::to_string(tensor.bytes().size()));
  return Rope(tensor.provenance().extras + proto.SerializeAsString());
}

Rope TensorWriter::EncodeInline(const Tensor& tensor, const std::string& name) {
  Rope rope(tensor.provenance().extras + HeadOf(tensor, name).SerializeAsString());
  if (HasRawBytes(tensor)) {
    Rope data;
    data.Append(tensor.bytes());
    rope.AppendField(TensorProto::kRawDataFieldNumber, data);
  }
  return rope;
}

Rope TensorWriter::EncodeSparse(const SparseTensor& sparse, const std::string& name) {
  onnx::SparseTensorProto head;
  head.mutable_dims()->Assign(sparse.shape.begin(), sparse.shape.end());
  Rope rope(head.SerializeAsString() + sparse.extras);
  rope.AppendField(onnx::SparseTensorProto::kValuesFieldNumber, EncodeInline(sparse.values, name));
  rope.AppendField(onnx::SparseTensorProto::kIndicesFieldNumber, EncodeInline(sparse.indices, ""));
  return rope;
}

// Small tensors stay inside the model, where shape inference can read them.
std::string TensorWriter::HomeOf(const Tensor& tensor) const {
  if (weights_ == Weights::kInline || !HasRawBytes(tensor) || tensor.count() == 0) return "";
  if (weights_ == Weights::kSame) return tensor.provenance().data_file;
  return tensor.is_small() ? "" : data_file_name_;
}

Rope& TensorWriter::FileNamed(const std::string& name) {
  const auto [entry, is_new] = index_of_file_.emplace(name, data_files_.size());
  if (is_new) data_files_.push_back({.name = name});
  return data_files_[entry->second].contents;
}

int64_t TensorWriter::Place(const Bytes& bytes, const std::string& file_name) {
  Rope& file = FileNamed(file_name);
  const int64_t offset = (file.size() + kAlignment - 1) / kAlignment * kAlignment;
  if (bytes.file() != nullptr) {
    const auto [entry, is_new] =
        offsets_.emplace(std::tuple(file_name, bytes.file(), bytes.offset(), bytes.size()), offset);
    if (!is_new) return entry->second;
  }
  file.Append(std::string(offset - file.size(), '\0'));
  file.Append(bytes);
  data_bytes_ += bytes.size();
  return offset;
}

}  // namespace whittle
