#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <vector>

#include "core/onnx/import.h"
#include "core/onnx/skeleton.h"

namespace whittle {

// Makes tensors of TensorProtos, wherever their data is, and checks their sizes. It empties the protos.
class TensorReader {
 public:
  TensorReader(const Skeleton& skeleton, const OpenDataFile& open_data_file)
      : skeleton_(skeleton), open_data_file_(open_data_file) {}

  // `name` is for messages. A name in the proto is kept among the tensor's extras.
  Result<Tensor> Read(onnx::TensorProto& proto, std::string_view name);
  Result<SparseTensor> Read(onnx::SparseTensorProto& proto, std::string_view name);

  // For parts that the IR carries as bytes: puts the data of every tensor in them inside them.
  Result<> Embed(onnx::GraphProto& graph);
  Result<> Embed(onnx::AttributeProto& attribute);

  const std::vector<DataFile>& data_files() const { return data_files_; }

 private:
  Result<> Embed(onnx::TensorProto& proto);
  Result<> Embed(onnx::SparseTensorProto& proto);
  Result<Bytes> ReadData(onnx::TensorProto& proto, std::string_view name, int64_t size, Provenance& provenance);
  Result<Bytes> FindExternal(const onnx::TensorProto& proto, std::string_view name, int64_t size,
                             Provenance& provenance);
  Result<std::shared_ptr<const File>> Open(const std::string& location);

  const Skeleton& skeleton_;
  const OpenDataFile& open_data_file_;
  std::vector<DataFile> data_files_;
  std::map<std::string, std::shared_ptr<const File>> by_location_;
};

}  // namespace whittle
