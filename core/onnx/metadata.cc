#include "core/onnx/metadata.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

namespace whittle {

std::optional<std::string> GetMetadata(const ModelHeader& header, const std::string& key) {
  onnx::ModelProto proto;
  WHITTLE_CHECK(proto.ParseFromString(header.extras));
  const auto found = std::ranges::find(proto.metadata_props(), key, &onnx::StringStringEntryProto::key);
  return found == proto.metadata_props().end() ? std::nullopt : std::optional(found->value());
}

void SetMetadata(ModelHeader& header, const std::string& key, const std::string& value) {
  onnx::ModelProto proto;
  WHITTLE_CHECK(proto.ParseFromString(header.extras));
  auto& entries = *proto.mutable_metadata_props();
  const auto same = std::ranges::find(entries, key, &onnx::StringStringEntryProto::key);
  onnx::StringStringEntryProto& entry = same == entries.end() ? *entries.Add() : *same;
  entry.set_key(key);
  entry.set_value(value);
  header.extras = proto.SerializeAsString();
}

}  // namespace whittle
