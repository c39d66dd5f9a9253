#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/onnx/data_layout.h"

namespace whittle {

// Where tensors go.
struct Storage {
  Weights weights = Weights::kInline;  // Not kAuto.
  SharedRanges shared;
  bool aligns = true;
};

// Encodes TensorProtos, and places their data.
class TensorWriter {
 public:
  // `storage` must outlive this.
  TensorWriter(const Storage& storage, const ExportOptions& options);

  // An initializer, or the value of a Constant: its data may go to a data file.
  OutputSegments EncodeWeight(const Tensor& tensor, const std::string& name);
  // Runtimes expect the data of these inside the model.
  static OutputSegments EncodeInline(const Tensor& tensor, const std::string& name);
  static OutputSegments EncodeSparse(const SparseTensor& sparse, const std::string& name);

  std::vector<EncodedFile>& data_files() { return layout_.files(); }
  // What the references to data files take in the model.
  int64_t reference_bytes() const { return reference_bytes_; }
  // The ranges of files in which the weights so far lie, as far as they may go to a data file.
  std::vector<Bytes>& sources() { return sources_; }

 private:
  const Storage& storage_;
  std::string data_file_name_;
  DataLayout layout_;
  std::vector<Bytes> sources_;
  int64_t reference_bytes_ = 0;
};

}  // namespace whittle
