#pragma once

#include <onnx/onnx_pb.h>

#include <memory>
#include <unordered_map>

#include "core/base/error.h"
#include "core/tensor/bytes.h"

namespace whittle {

// A parsed model whose large tensors have no data: that stays in the file.
struct Skeleton {
  google::protobuf::Arena arena;
  onnx::ModelProto* model = google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  std::unordered_map<const onnx::TensorProto*, Bytes> data;  // In raw form.
};

// Walks the wire format down to each large tensor, and gives all else to the generated parser.
Result<std::unique_ptr<Skeleton>> ReadSkeleton(const std::shared_ptr<const File>& file);

}  // namespace whittle
