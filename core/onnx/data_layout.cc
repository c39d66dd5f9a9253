#include "core/onnx/data_layout.h"

#include <algorithm>

namespace whittle {
namespace {

int64_t EndOf(const Bytes& bytes) { return bytes.offset() + bytes.size(); }

// A runtime can map a tensor that starts on a page. Only from this size on is the padding negligible.
int64_t AlignmentOf(const Bytes& bytes, int element_bytes) {
  constexpr int64_t kPageBytes = 4096;
  constexpr int64_t kMinPagedBytes = int64_t{1} << 20;
  return bytes.size() >= kMinPagedBytes ? kPageBytes : std::max(element_bytes, 1);
}

}  // namespace

SharedRanges::SharedRanges(std::vector<Bytes> ranges) {
  std::ranges::sort(ranges, {}, [](const Bytes& range) { return std::pair(range.file(), range.offset()); });
  for (auto first = ranges.begin(), next = first; first != ranges.end(); first = next) {
    int64_t end = EndOf(*first);
    for (++next; next != ranges.end() && next->file() == first->file() && next->offset() < end; ++next)
      end = std::max(end, EndOf(*next));
    if (next - first > 1) by_end_.emplace(std::pair(first->file(), end), first->WithSize(end - first->offset()));
  }
}

const Bytes* SharedRanges::Find(const Bytes& bytes) const {
  const auto found = by_end_.lower_bound({bytes.file(), EndOf(bytes)});
  const bool holds =
      found != by_end_.end() && found->second.file() == bytes.file() && found->second.offset() <= bytes.offset();
  return holds ? &found->second : nullptr;
}

OutputSegments& DataLayout::FileNamed(const std::string& name) {
  const auto [entry, is_new] = index_of_file_.emplace(name, files_.size());
  if (is_new) files_.push_back({.name = name});
  return files_[entry->second].contents;
}

int64_t DataLayout::Place(const Bytes& bytes, int element_bytes, const std::string& file_name) {
  OutputSegments& file = FileNamed(file_name);
  const Bytes* shared = shared_.Find(bytes);
  const Bytes& whole = shared != nullptr ? *shared : bytes;
  const int64_t lead = bytes.offset() - whole.offset();
  const int64_t alignment = aligns_ ? AlignmentOf(whole, element_bytes) : 1;
  const int64_t offset = (file.size() + alignment - 1) / alignment * alignment;
  if (whole.file() != nullptr) {
    const auto [entry, is_new] =
        offsets_.emplace(std::tuple(file_name, whole.file(), whole.offset(), whole.size()), offset);
    if (!is_new) return entry->second + lead;
  }
  file.Append(std::string(offset - file.size(), '\0'));
  file.Append(whole);
  return offset + lead;
}

}  // namespace whittle
