#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/tensor/bytes.h"

namespace whittle {

// The contents of a file to be written, as pieces of text and ranges of other files. Its size is known
// before a weight has been read.
class OutputSegments {
 public:
  using Segment = std::variant<std::string, Bytes>;

  OutputSegments() = default;
  explicit OutputSegments(std::string_view text) { Append(text); }

  int64_t size() const { return size_; }
  const std::vector<Segment>& segments() const { return segments_; }

  void Append(std::string_view text);
  void Append(const Bytes& bytes);
  // Appends a length-delimited protobuf field.
  void AppendField(int number, const OutputSegments& payload);
  void AppendField(int number, std::string_view payload);

  Result<> WriteTo(File& file, const std::stop_token& stop_token = {}) const;
  // The SHA-256 of what WriteTo writes.
  Result<std::string> Digest(const std::stop_token& stop_token = {}) const;

 private:
  void AppendFieldHeader(int number, int64_t length);

  std::vector<Segment> segments_;
  int64_t size_ = 0;
};

}  // namespace whittle
