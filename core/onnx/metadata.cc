#include "core/onnx/metadata.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>

namespace whittle {
namespace {

constexpr const char* kRangePrefix = "whittle.assumed_range.";

std::optional<std::string> GetMetadata(const ModelHeader& header, const std::string& key) {
  onnx::ModelProto proto;
  WHITTLE_CHECK(proto.ParseFromString(header.extras));
  const auto found = std::ranges::find(proto.metadata_props(), key, &onnx::StringStringEntryProto::key);
  return found == proto.metadata_props().end() ? std::nullopt : std::optional(found->value());
}

// Adds an entry to the model's metadata_props, or replaces the one with this key.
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

}  // namespace

std::optional<Interval> AssumedRange(const ModelHeader& header, const std::string& dim_name) {
  const std::optional<std::string> recorded = GetMetadata(header, kRangePrefix + dim_name);
  if (!recorded) return std::nullopt;
  Interval range;
  const char* end = recorded->data() + recorded->size();
  const char* dots = std::from_chars(recorded->data(), end, range.low).ptr;
  range.high = range.low;
  std::from_chars(std::find_if(dots, end, [](char c) { return c != '.'; }), end, range.high);
  return range;
}

void SetAssumedRange(ModelHeader& header, const std::string& dim_name, Interval range) {
  SetMetadata(header, kRangePrefix + dim_name, fmt::format("{}..{}", range.low, range.high));
}

std::vector<std::string> StringsOf(const Attribute& attribute) {
  onnx::AttributeProto proto;
  if (!proto.ParseFromString(attribute.extras)) return {};
  return {proto.strings().begin(), proto.strings().end()};
}

}  // namespace whittle
