#include "core/onnx/output_segments.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <array>

#include "core/base/cancellation.h"
#include "core/base/sha256.h"

namespace whittle {

void OutputSegments::Append(std::string_view text) {
  if (segments_.empty() || !std::holds_alternative<std::string>(segments_.back())) segments_.emplace_back();
  std::get<std::string>(segments_.back()).append(text);
  size_ += std::ssize(text);
}

void OutputSegments::Append(const Bytes& bytes) {
  if (bytes.file() == nullptr) {
    Append(bytes.view());
    return;
  }
  segments_.emplace_back(bytes);
  size_ += bytes.size();
}

void OutputSegments::AppendField(int number, const OutputSegments& payload) {
  AppendFieldHeader(number, payload.size_);
  for (const auto& segment : payload.segments_) std::visit([&](const auto& part) { this->Append(part); }, segment);
}

void OutputSegments::AppendField(int number, std::string_view payload) {
  AppendFieldHeader(number, std::ssize(payload));
  Append(payload);
}

void OutputSegments::AppendFieldHeader(int number, int64_t length) {
  using Wire = google::protobuf::internal::WireFormatLite;
  std::array<uint8_t, 16> header{};
  uint8_t* end = Wire::WriteTagToArray(number, Wire::WIRETYPE_LENGTH_DELIMITED, header.data());
  end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(length, end);
  Append(std::string_view(reinterpret_cast<const char*>(header.data()), end - header.data()));
}

Result<std::string> OutputSegments::Digest(const std::stop_token& stop_token) const {
  Sha256 digest;
  for (const auto& segment : segments_) {
    if (const auto* range = std::get_if<Bytes>(&segment)) {
      WHITTLE_TRY(digest.Add(*range->file(), range->offset(), range->size(), stop_token));
    } else {
      digest.Add(std::get<std::string>(segment));
    }
  }
  return digest.Finish();
}

Result<> OutputSegments::WriteTo(File& file, const std::stop_token& stop_token) const {
  constexpr int64_t kBlockBytes = int64_t{64} << 20;
  for (const auto& segment : segments_) {
    const auto* range = std::get_if<Bytes>(&segment);
    if (range == nullptr) WHITTLE_TRY(file.Append(std::get<std::string>(segment)));
    for (int64_t done = 0; range != nullptr && done < range->size(); done += kBlockBytes) {
      WHITTLE_TRY(CheckNotCancelled(stop_token));
      WHITTLE_TRY(
          file.AppendRange(*range->file(), range->offset() + done, std::min(kBlockBytes, range->size() - done)));
    }
  }
  return {};
}

}  // namespace whittle
