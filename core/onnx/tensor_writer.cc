#include "core/onnx/tensor_writer.h"

#include "core/onnx/protos.h"

namespace whittle {
namespace {

using onnx::TensorProto;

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

// Shape inference reads shapes, axes, bounds and scales, and runtimes refuse those outside the model.
bool MayBeReadByShapeInference(const Tensor& tensor) {
  constexpr int64_t kMaxOperandElements = 64;
  return tensor.count() <= kMaxOperandElements;
}

// transformers.js fetches as many of these files as config.json counts, whatever is in them.
bool IsExpectedEvenIfEmpty(std::string_view name) { return name.contains(".onnx_data"); }

}  // namespace

TensorWriter::TensorWriter(const Storage& storage, const ExportOptions& options)
    : storage_(storage), data_file_name_(options.data_file_name), layout_(storage.shared, storage.aligns) {
  for (const std::string& name : options.input_data_files) {
    if (storage_.weights == Weights::kSame && IsExpectedEvenIfEmpty(name)) layout_.Add(name);
  }
}

OutputSegments TensorWriter::EncodeWeight(const Tensor& tensor, const std::string& name) {
  const std::string& home = storage_.weights == Weights::kSame ? tensor.provenance().data_file : data_file_name_;
  if (storage_.weights == Weights::kInline || home.empty() || !HasRawBytes(tensor) || MayBeReadByShapeInference(tensor))
    return EncodeInline(tensor, name);
  const Bytes& source = tensor.is_small() ? tensor.provenance().source : tensor.bytes();
  if (source.file() != nullptr) sources_.push_back(source);
  // A small tensor is better off inside, unless that would copy bytes which it shares.
  if (tensor.is_small() && storage_.shared.Find(source) == nullptr) return EncodeInline(tensor, name);

  TensorProto reference;
  reference.set_data_location(TensorProto::EXTERNAL);
  AddEntry(reference, "location", home);
  AddEntry(reference, "offset", std::to_string(layout_.Place(source, BitWidth(tensor.dtype()) / 8, home)));
  AddEntry(reference, "length", std::to_string(source.size()));
  reference_bytes_ += static_cast<int64_t>(reference.ByteSizeLong());
  return OutputSegments(tensor.provenance().extras + HeadOf(tensor, name).SerializeAsString() +
                        reference.SerializeAsString());
}

OutputSegments TensorWriter::EncodeInline(const Tensor& tensor, const std::string& name) {
  OutputSegments segments(tensor.provenance().extras + HeadOf(tensor, name).SerializeAsString());
  // OpenVINO reads a raw_data of no bytes as a scalar.
  if (HasRawBytes(tensor) && tensor.bytes().size() > 0) {
    OutputSegments data;
    data.Append(tensor.bytes());
    segments.AppendField(TensorProto::kRawDataFieldNumber, data);
  }
  return segments;
}

OutputSegments TensorWriter::EncodeSparse(const SparseTensor& sparse, const std::string& name) {
  onnx::SparseTensorProto head;
  head.mutable_dims()->Assign(sparse.shape.begin(), sparse.shape.end());
  OutputSegments segments(head.SerializeAsString() + sparse.extras);
  segments.AppendField(onnx::SparseTensorProto::kValuesFieldNumber, EncodeInline(sparse.values, name));
  segments.AppendField(onnx::SparseTensorProto::kIndicesFieldNumber, EncodeInline(sparse.indices, ""));
  return segments;
}

}  // namespace whittle
