#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/onnx/export.h"

namespace whittle {

// Encodes TensorProtos, and lays out the data files that they point into.
class TensorWriter {
 public:
  // `weights` is not kAuto.
  TensorWriter(Weights weights, const ExportOptions& options);

  // An initializer, or the value of a Constant: its data may go to a data file.
  Rope EncodeWeight(const Tensor& tensor, const std::string& name);
  // Runtimes expect the data of these inside the model.
  static Rope EncodeInline(const Tensor& tensor, const std::string& name);
  static Rope EncodeSparse(const SparseTensor& sparse, const std::string& name);

  std::vector<EncodedFile>& data_files() { return data_files_; }
  int64_t data_bytes() const { return data_bytes_; }

 private:
  std::string HomeOf(const Tensor& tensor) const;
  Rope& FileNamed(const std::string& name);
  int64_t Place(const Bytes& bytes, const std::string& file_name);

  Weights weights_;
  std::string data_file_name_;
  std::vector<EncodedFile> data_files_;
  std::map<std::string, size_t> index_of_file_;
  // Tensors that share a range of the input share one of the result.
  std::map<std::tuple<std::string, const File*, int64_t, int64_t>, int64_t> offsets_;
  int64_t data_bytes_ = 0;
};

}  // namespace whittle
