#include "core/onnx/skeleton.h"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "core/onnx/foreign_formats.h"
#include "core/onnx/locations.h"
#include "core/onnx/routes.h"

namespace whittle {
namespace {

using google::protobuf::MessageLite, onnx::TensorProto;
using Wire = google::protobuf::internal::WireFormatLite;

// A message below this size holds no large tensor, and is not walked into.
constexpr int64_t kLargeMessage = 4096;

// Packed floats and doubles are raw data under another field number.
bool HoldsRawBytes(int field) {
  return field == TensorProto::kRawDataFieldNumber || field == TensorProto::kFloatDataFieldNumber ||
         field == TensorProto::kDoubleDataFieldNumber;
}

struct Field {
  int64_t payload_size() const { return end - payload; }

  int number = 0;
  int64_t start = 0;
  int64_t payload = 0;  // Equal to `end` unless the field is length-delimited.
  int64_t end = 0;
};

class Walker {
 public:
  Walker(const std::shared_ptr<const File>& file, Skeleton& skeleton)
      : file_(file), skeleton_(skeleton), stream_(file->descriptor()), input_(&stream_) {
    std::ignore = input_.PushLimit(static_cast<int>(file->size()));
  }

  Result<> Walk(MessageKind kind, MessageLite& message, int64_t end, int depth) {
    if (depth > kMaxMessageDepth) return Damaged();
    if (kind == MessageKind::kTensor) return WalkTensor(static_cast<TensorProto&>(message), end);
    int64_t unparsed = input_.CurrentPosition();
    while (input_.CurrentPosition() < end) {
      const Field field = WHITTLE_TRY(ReadHeader(end));
      const Route* route = FindRoute(kind, field.number);
      if (route == nullptr || field.payload_size() < kLargeMessage) {
        WHITTLE_TRY(SkipPayload(field));
        continue;
      }
      WHITTLE_TRY(Parse(message, std::exchange(unparsed, field.end), field.start));
      WHITTLE_TRY(Walk(route->child, *route->open(message), field.end, depth + 1));
    }
    return Parse(message, unparsed, end);
  }

 private:
  // Data that comes in several pieces is left to the generated parser.
  Result<> WalkTensor(TensorProto& tensor, int64_t end) {
    const int64_t start = input_.CurrentPosition();
    Field data;
    int64_t pieces = 0;
    while (input_.CurrentPosition() < end) {
      const Field field = WHITTLE_TRY(ReadHeader(end));
      WHITTLE_TRY(SkipPayload(field));
      if (!HoldsRawBytes(field.number)) continue;
      data = field;
      ++pieces;
    }
    if (pieces != 1 || data.payload_size() == 0) return Parse(tensor, start, end);
    skeleton_.data[&tensor] = Bytes(file_, data.payload, data.payload_size());
    WHITTLE_TRY(Parse(tensor, start, data.start));
    return Parse(tensor, data.end, end);
  }

  // Reads a whole field, or up to its payload if it is length-delimited.
  Result<Field> ReadHeader(int64_t end) {
    Field field{.start = input_.CurrentPosition()};
    const uint32_t tag = input_.ReadTag();
    field.number = Wire::GetTagFieldNumber(tag);
    uint64_t length = 0;
    const bool is_delimited = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    const bool is_read =
        field.number != 0 && (is_delimited ? input_.ReadVarint64(&length) : Wire::SkipField(&input_, tag));
    field.payload = input_.CurrentPosition();
    if (field.payload > end || std::cmp_greater(length, end - field.payload)) {
      return end == file_->size() ? Truncated() : Damaged();
    }
    if (!is_read) return field.payload == file_->size() ? Truncated() : Damaged();
    field.end = field.payload + static_cast<int64_t>(length);
    return field;
  }

  Result<> SkipPayload(const Field& field) {
    return input_.Skip(static_cast<int>(field.payload_size())) ? Result<>() : Truncated();
  }

  Result<> Parse(MessageLite& message, int64_t start, int64_t end) {
    if (start < end && !message.MergeFromString(WHITTLE_TRY(file_->Read(start, end - start)))) return Damaged();
    return {};
  }

  std::unexpected<Error> Truncated() const {
    return Fail(
        Reason::kModelInvalid,
        fmt::format("{} is truncated: it ends after {} bytes, in the middle of the model; download or copy it again",
                    Quoted(file_->label()), file_->size()));
  }

  std::unexpected<Error> Damaged() const {
    return Fail(Reason::kModelInvalid,
                Quoted(file_->label()) + " is damaged, or nested too deeply for protobuf; download or export it again");
  }

  std::shared_ptr<const File> file_;
  Skeleton& skeleton_;
  google::protobuf::io::FileInputStream stream_;
  google::protobuf::io::CodedInputStream input_;
};

std::unexpected<Error> NotAModel(const File& file, const ForeignFormat& format) {
  return Fail(Reason::kModelInvalid,
              fmt::format("{} is {}, not an ONNX model; {}", Quoted(file.label()), format.what, format.remedy));
}

Result<> WalkFile(const std::shared_ptr<const File>& file, Skeleton& skeleton) {
  if (file->size() >= std::numeric_limits<int32_t>::max()) {
    return Fail(Reason::kModelInvalid,
                Quoted(file->label()) + " is past protobuf's limit of 2 GiB; save the model with external data");
  }
  if (lseek(file->descriptor(), file->start(), SEEK_SET) < 0) return FailFromErrno("read", file->label());
  WHITTLE_TRY(Walker(file, skeleton).Walk(MessageKind::kModel, *skeleton.model, file->size(), 0));
  if (skeleton.model->has_graph() && skeleton.model->has_ir_version()) return {};
  return Fail(Reason::kModelInvalid, Quoted(file->label()) + " holds no graph; check that it is a complete ONNX model");
}

}  // namespace

Result<std::unique_ptr<Skeleton>> ReadSkeleton(const std::shared_ptr<const File>& file) {
  if (file->size() == 0) return NotAModel(*file, {.what = "empty", .remedy = "download or export it again"});
  auto skeleton = std::make_unique<Skeleton>();
  const Result<> walked = WalkFile(file, *skeleton);
  if (walked) return skeleton;

  constexpr int64_t kHeadBytes = 512;
  const std::string head = WHITTLE_TRY(file->Read(0, std::min(kHeadBytes, file->size())));
  if (const auto format = RecognizeForeignFormat(head)) return NotAModel(*file, *format);
  if (!StartsLikeModel(*file)) {
    return NotAModel(*file, {.what = "in an unknown format", .remedy = "give the .onnx file"});
  }
  return std::unexpected(walked.error());
}

}  // namespace whittle
