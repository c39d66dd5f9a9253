#include "core/onnx/locations.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>

#include "core/base/text.h"
#include "core/onnx/output_segments.h"
#include "core/onnx/routes.h"
#include "core/tensor/tensor.h"

namespace whittle {
namespace {

using onnx::TensorProto;
using Wire = google::protobuf::internal::WireFormatLite;

constexpr std::string_view kInterimMark = ".whittle-";
constexpr size_t kIdDigits = 16;

// Sees each external tensor, without its data. It returns true if it has changed it.
using Visitor = std::function<bool(TensorProto& tensor)>;

// Walks down to every tensor, and stops short at damage.
class TensorWalk {
 public:
  TensorWalk(const std::shared_ptr<const File>& file, Visitor visit)
      : file_(file), visit_(std::move(visit)), stream_(file->descriptor()), input_(&stream_) {}

  // The whole model, if a tensor was changed.
  Result<std::optional<OutputSegments>> Run() {
    std::optional<OutputSegments> changed = WHITTLE_TRY(Walk(MessageKind::kModel, file_->size(), 0));
    errno = stream_.GetErrno();
    if (errno != 0) return FailFromErrno("read", file_->label());
    return changed;
  }

 private:
  struct Field {
    int number = 0;
    int64_t start = 0;
    int64_t end = 0;
    bool is_delimited = false;
  };

  // Reads a whole field, or up to its payload if it has a length. That of a truncated file ends with the file.
  std::optional<Field> Next(int64_t end) {
    Field field{.start = input_.CurrentPosition()};
    const uint32_t tag = is_damaged_ || field.start >= end ? 0 : input_.ReadTag();
    field.number = Wire::GetTagFieldNumber(tag);
    field.is_delimited = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    uint32_t length = 0;
    if (field.number != 0 && (field.is_delimited ? input_.ReadVarint32(&length) : Wire::SkipField(&input_, tag))) {
      field.end = std::min(input_.CurrentPosition() + int64_t{length}, end);
      return field;
    }
    is_damaged_ |= field.start < end;
    return std::nullopt;
  }

  void SkipTo(int64_t position) { is_damaged_ |= !input_.Skip(static_cast<int>(position - input_.CurrentPosition())); }

  Result<std::optional<OutputSegments>> Walk(MessageKind kind, int64_t end, int depth) {
    if (kind == MessageKind::kTensor) return WalkTensor(end);
    // Raw weights can pass for any number of fields, and a model has few at its top.
    constexpr int64_t kMaxTopFields = 1 << 20;
    std::optional<OutputSegments> changed;
    int64_t unwritten = input_.CurrentPosition();
    for (int64_t fields = 0; const std::optional<Field> field = Next(end); SkipTo(field->end)) {
      if (depth == 0 && ++fields > kMaxTopFields) break;
      const Route* route = field->is_delimited && depth < kMaxMessageDepth ? FindRoute(kind, field->number) : nullptr;
      const auto child = route == nullptr ? std::nullopt : WHITTLE_TRY(Walk(route->child, field->end, depth + 1));
      if (!child) continue;
      if (!changed) changed.emplace();
      changed->Append(Bytes(file_, unwritten, field->start - unwritten));
      changed->AppendField(field->number, *child);
      unwritten = field->end;
    }
    if (changed) changed->Append(Bytes(file_, unwritten, end - unwritten));
    return changed;
  }

  // An external tensor holds no data, so it is small enough to parse.
  Result<std::optional<OutputSegments>> WalkTensor(int64_t end) {
    const int64_t start = input_.CurrentPosition();
    bool has_entries = false;
    for (; const std::optional<Field> field = Next(end); SkipTo(field->end))
      has_entries |= field->number == TensorProto::kExternalDataFieldNumber;
    TensorProto tensor;
    if (!has_entries || !tensor.ParseFromString(WHITTLE_TRY(file_->Read(start, end - start))) ||
        tensor.data_location() != TensorProto::EXTERNAL || !visit_(tensor))
      return std::nullopt;
    return OutputSegments(tensor.SerializeAsString());
  }

  std::shared_ptr<const File> file_;
  Visitor visit_;
  google::protobuf::io::FileInputStream stream_;
  google::protobuf::io::CodedInputStream input_;
  bool is_damaged_ = false;
};

Result<std::optional<OutputSegments>> VisitExternalTensors(const std::shared_ptr<const File>& model, Visitor visit) {
  if (model->size() >= std::numeric_limits<int32_t>::max()) return std::nullopt;
  if (lseek(model->descriptor(), model->start(), SEEK_SET) < 0) return FailFromErrno("read", model->label());
  return TensorWalk(model, std::move(visit)).Run();
}

DataRange RangeOf(const TensorProto& tensor) {
  const int64_t count = CountElements(Ints(tensor.dims().begin(), tensor.dims().end())).value_or(0);
  DataRange range{.length = PackedSize(static_cast<DType>(tensor.data_type()), count)};
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") range.location = entry.value();
    if (entry.key() != "offset") continue;
    const std::optional<int64_t> offset = ParseInteger(entry.value());
    range.offset = std::max<int64_t>(offset.value_or(0), 0);
    if (offset != range.offset) range.length = 0;
  }
  return range;
}

}  // namespace

Result<std::vector<DataRange>> ListDataRanges(const std::shared_ptr<const File>& model) {
  std::vector<DataRange> ranges;
  WHITTLE_TRY(VisitExternalTensors(model, [&](TensorProto& tensor) {
    DataRange range = RangeOf(tensor);
    if (!range.location.empty() && !range.location.contains('\0')) ranges.push_back(std::move(range));
    return false;
  }));
  return ranges;
}

bool StartsLikeModel(const File& file) {
  constexpr char kTag = Wire::MakeTag(onnx::ModelProto::kIrVersionFieldNumber, Wire::WIRETYPE_VARINT);
  return file.Read(0, std::min<int64_t>(file.size(), 1)).value_or("").starts_with(kTag);
}

Result<> WriteRelocated(const std::shared_ptr<const File>& model, const std::map<std::string, std::string>& locations,
                        File& target) {
  const std::optional<OutputSegments> relocated = WHITTLE_TRY(VisitExternalTensors(model, [&](TensorProto& tensor) {
    for (auto& entry : *tensor.mutable_external_data()) {
      if (entry.key() != "location") continue;
      const auto found = locations.find(std::filesystem::path(entry.value()).lexically_normal());
      if (found != locations.end()) entry.set_value(found->second);
    }
    return true;
  }));
  return relocated ? relocated->WriteTo(target) : target.AppendRange(*model, 0, model->size());
}

std::string CanonicalLocation(const std::string& location) {
  const std::string normal = std::filesystem::path(location).lexically_normal();
  const size_t mark = normal.rfind(kInterimMark);
  const bool is_interim = mark != std::string::npos && mark > 0 && normal[mark - 1] != '/' &&
                          mark + kInterimMark.size() + kIdDigits == normal.size();
  return is_interim ? normal.substr(0, mark) : normal;
}

std::string InterimLocation(const std::string& location, const std::string& id) {
  WHITTLE_CHECK(id.size() == kIdDigits);
  return location + std::string(kInterimMark) + id;
}

}  // namespace whittle
