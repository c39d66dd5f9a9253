#include "server/upload.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <set>

#include "core/base/text.h"
#include "rpc/attachments.h"
#include "server/spool.h"

namespace whittle::server {
namespace {

Result<> CheckDigest(const v1::File& file, const std::string& expected) {
  if (expected.empty() || absl::EqualsIgnoreCase(expected, file.sha256())) return {};
  return Fail(Reason::kDigestMismatch,
              fmt::format("{} arrived with the SHA-256 {}, not {}; check the file and its digest", Quoted(file.name()),
                          file.sha256(), Printable(expected)));
}

Result<> CheckListing(const v1::UploadStart& start, const Limits& limits) {
  if (start.files().empty()) {
    return Fail(Reason::kFileMissing, "the upload lists no file; list the model first, then its data files");
  }
  if (start.files_size() > limits.files) {
    return Fail(Reason::kModelTooLarge,
                fmt::format("the upload has {} files, and the server's --max-files is {}; save the weights in one file",
                            start.files_size(), limits.files));
  }
  // The start stays in memory for as long as the call lasts.
  const int64_t longest = (int64_t{1} << 20) + int64_t{256} * start.files_size();
  if (std::cmp_greater(start.ByteSizeLong(), longest)) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("the options and file names take more than {}; shorten them", FormatBytes(longest)));
  }
  return {};
}

}  // namespace

Result<int64_t> Upload::Check(const v1::UploadStart& start, const Limits& limits) {
  WHITTLE_TRY(CheckListing(start, limits));
  std::set<std::string_view> names;
  int64_t total = 0;
  for (const v1::File& file : start.files()) {
    if (!names.insert(file.name()).second || file.size_bytes() < 0) {
      return Fail(Reason::kOptionInvalid,
                  Quoted(file.name()) + " is listed twice or with a negative size; list each file once, with its size");
    }
    if (file.size_bytes() > limits.upload_bytes - total) {
      return Fail(
          Reason::kModelTooLarge,
          fmt::format("the upload is past the server's --max-upload of {}; raise it, or optimize the model locally",
                      FormatBytes(limits.upload_bytes)));
    }
    total += file.size_bytes();
  }
  for (const std::string& name : AttachmentsOf(start)) {
    if (!names.contains(name))
      return Fail(Reason::kFileMissing, "the request names the file " + Quoted(name) +
                                            ", which the upload does not list; list it after the model's files");
  }
  return total;
}

Upload::Upload(const v1::UploadStart& start, std::shared_ptr<File> spool_file)
    : files_(start.files().begin(), start.files().end()) {
  Parts parts(std::move(spool_file));
  for (const v1::File& file : files_) {
    index_of_.emplace(file.name(), arriving_.size());
    arriving_.push_back({.file = parts.NextToWrite(file.name(), file.size_bytes())});
  }
}

Result<bool> Upload::Take(const v1::OptimizeStreamRequest& message) {
  if (!message.has_chunk() && !message.has_end()) {
    return Fail(Reason::kChunkOutOfOrder,
                "the upload has a second start or an empty message; send one start, the chunks and an end");
  }
  WHITTLE_TRY(message.has_end() ? Finish(message.end()) : Add(message.chunk()));
  return message.has_end();
}

Result<> Upload::Add(const v1::Chunk& chunk) {
  const size_t index = WHITTLE_TRY(IndexOf(chunk.file()));
  auto& [file, digest] = arriving_[index];
  if (chunk.has_offset_bytes() && chunk.offset_bytes() != file->size()) {
    return Fail(Reason::kChunkOutOfOrder,
                fmt::format("a chunk of {} starts at {}, after {} bytes; send each file's chunks in order",
                            Quoted(chunk.file()), chunk.offset_bytes(), file->size()));
  }
  if (std::ssize(chunk.data()) > files_[index].size_bytes() - file->size()) {
    return Fail(Reason::kChunkOutOfOrder,
                fmt::format("a chunk of {} runs past its declared size of {} bytes; declare its true size",
                            Quoted(chunk.file()), files_[index].size_bytes()));
  }
  received_bytes_ += std::ssize(chunk.data());
  digest.Add(chunk.data());
  return file->Append(chunk.data());
}

Result<> Upload::Finish(const v1::UploadEnd& end) {
  for (size_t index = 0; index < files_.size(); ++index) {
    v1::File& file = files_[index];
    if (const int64_t size = arriving_[index].file->size(); size != file.size_bytes()) {
      return Fail(Reason::kUploadIncomplete, fmt::format("{} has {} of its {} bytes; send every chunk before the end",
                                                         Quoted(file.name()), size, file.size_bytes()));
    }
    const std::string declared = std::exchange(*file.mutable_sha256(), arriving_[index].digest.Finish());
    WHITTLE_TRY(CheckDigest(file, declared));
  }
  for (const auto& [name, digest] : end.sha256_digests())
    WHITTLE_TRY(CheckDigest(files_[WHITTLE_TRY(IndexOf(name))], digest));
  return {};
}

Result<size_t> Upload::IndexOf(const std::string& name) const {
  const auto found = index_of_.find(name);
  if (found != index_of_.end()) return found->second;
  return Fail(Reason::kFileMissing, "the upload's start does not list " + Quoted(name) + "; list every file there");
}

}  // namespace whittle::server
