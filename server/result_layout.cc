#include "server/result_layout.h"

#include <algorithm>
#include <future>

#include "core/api/precision.h"

namespace whittle::server {
namespace {

// Copying a shorter range is cheaper than listing it.
constexpr int64_t kMinExtentBytes = 256 << 10;

// A multiple of 3, so that the base64 of the chunks can be joined, and of large pages of the caller's file. Each slow
// reader holds two.
constexpr int64_t kChunkBytes = 3 * (int64_t{128} << 10);

std::unexpected<Error> BadLayout() {
  return Fail(Reason::kInvariantBroken, "the worker's result is not as it said; please report it");
}

// A verdict or a measured loss is about these very bytes, so the caller must be able to tell that it has them.
bool MaySkipDigests(const v1::UploadStart& upload) {
  const Result<Options> options = FromProto(upload);
  return upload.reuses_files() && upload.skips_result_digests() && options && !options->verifies &&
         options->sample_file.empty() && !IsLossy(*options) && options->variants.empty();
}

void Extend(std::vector<Extent>& extents, bool is_in_upload, int64_t offset, int64_t size) {
  if (size == 0) return;
  const bool goes_on = !extents.empty() && extents.back().in_upload() == is_in_upload &&
                       extents.back().offset_bytes() + extents.back().size_bytes() == offset;
  if (!goes_on) {
    extents.emplace_back().set_in_upload(is_in_upload);
    extents.back().set_offset_bytes(offset);
  }
  extents.back().set_size_bytes(extents.back().size_bytes() + size);
}

}  // namespace

ResultLayout::ResultLayout(const JobFiles& files, const v1::UploadStart& upload)
    : files_(files), skips_digests_(MaySkipDigests(upload)) {
  Parts parts(files.upload);
  for (const v1::File& file : upload.files())
    digests_[{parts.NextToRead(file.name(), file.size_bytes())->start(), file.size_bytes()}] = file.sha256();
}

Result<std::string> ResultLayout::Add(const OutputSegments& contents) {
  OutputSegments rest;
  const std::vector<Extent> extents = Divide(contents, rest);
  extents_.append_range(extents);
  if (std::string known = KnownDigest(extents); !known.empty()) return known;
  // Hashing is slower than copying, so it runs beside it.
  auto digest = std::async(rest.size() > kMinExtentBytes ? std::launch::async : std::launch::deferred,
                           [&] { return skips_digests_ ? "" : contents.Digest(); });
  files_.result->Reserve(rest.size());
  WHITTLE_TRY(rest.WriteTo(*files_.result));
  return digest.get();
}

std::vector<Extent> ResultLayout::Divide(const OutputSegments& contents, OutputSegments& rest) const {
  std::vector<Extent> extents;
  for (const OutputSegments::Segment& segment : contents.segments()) {
    const auto* range = std::get_if<Bytes>(&segment);
    if (range != nullptr && range->file()->descriptor() == files_.upload->descriptor() &&
        range->size() >= kMinExtentBytes) {
      Extend(extents, /*is_in_upload=*/true, range->file()->start() + range->offset(), range->size());
      continue;
    }
    const int64_t start = rest.size();
    std::visit([&](const auto& part) { rest.Append(part); }, segment);
    Extend(extents, /*is_in_upload=*/false, files_.result->size() + start, rest.size() - start);
  }
  return extents;
}

std::string ResultLayout::KnownDigest(const std::vector<Extent>& extents) const {
  if (extents.size() != 1 || !extents.front().in_upload()) return "";
  const auto found = digests_.find({extents.front().offset_bytes(), extents.front().size_bytes()});
  return found == digests_.end() ? "" : found->second;
}

ResultReader::ResultReader(const JobFiles& files, const v1::UploadStart& upload, std::vector<Extent> extents)
    : files_(files), reuses_files_(upload.reuses_files()), extents_(std::move(extents)) {
  Parts parts(files.upload);
  for (const v1::File& file : upload.files())
    uploaded_.emplace(parts.NextToRead(file.name(), file.size_bytes())->start() + file.size_bytes(), file);
}

bool ResultReader::needs_upload() const { return !reuses_files_ && std::ranges::any_of(extents_, &Extent::in_upload); }

Result<v1::Chunk> ResultReader::Next(int64_t bytes_left) {
  v1::Chunk chunk;
  if (is_at_reused()) {
    *chunk.mutable_reused() = WHITTLE_TRY(NextRange(bytes_left));
  } else {
    chunk.set_data(WHITTLE_TRY(NextData(std::min(bytes_left, kChunkBytes))));
  }
  return chunk;
}

// An extent may run on from one file of the upload into the next.
Result<v1::FileRange> ResultReader::NextRange(int64_t max_bytes) {
  const Extent& extent = extents_[next_];
  const auto found = uploaded_.upper_bound(extent.offset_bytes());
  if (found == uploaded_.end() || extent.offset_bytes() < 0 || extent.size_bytes() <= 0) return BadLayout();
  const auto& [end, file] = *found;
  v1::FileRange range;
  range.set_file(file.name());
  range.set_offset_bytes(extent.offset_bytes() - (end - file.size_bytes()));
  range.set_size_bytes(std::min({extent.size_bytes(), end - extent.offset_bytes(), max_bytes}));
  Advance(range.size_bytes());
  return range;
}

Result<std::string> ResultReader::NextData(int64_t max_bytes) {
  std::string data;
  while (std::ssize(data) < max_bytes && !is_at_reused()) {
    if (next_ == extents_.size() || extents_[next_].size_bytes() <= 0) return BadLayout();
    const Extent& extent = extents_[next_];
    const int64_t length = std::min(extent.size_bytes(), max_bytes - std::ssize(data));
    data.resize(data.size() + length);
    const File& source = extent.in_upload() ? *files_.upload : *files_.result;
    WHITTLE_TRY(source.ReadAt(extent.offset_bytes(), std::as_writable_bytes(std::span(data)).last(length)));
    Advance(length);
  }
  return data;
}

void ResultReader::Advance(int64_t bytes) {
  Extent& extent = extents_[next_];
  extent.set_offset_bytes(extent.offset_bytes() + bytes);
  extent.set_size_bytes(extent.size_bytes() - bytes);
  if (extent.size_bytes() == 0) ++next_;
}

}  // namespace whittle::server
