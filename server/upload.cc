#include "server/upload.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include "core/base/text.h"
#include "server/config.h"
#include "server/spool.h"

namespace whittle::server {
namespace {

Result<> CheckDigest(const v1::File& file, const std::string& expected) {
  if (expected.empty() || absl::EqualsIgnoreCase(expected, file.sha256())) return {};
  return Fail(Reason::kDigestMismatch,
              fmt::format("{} arrived with the SHA-256 {}, not {}; check the file and its digest", Quoted(file.name()),
                          file.sha256(), Printable(expected)));
}

}  // namespace

Result<Upload> Upload::Start(const std::string& folder, const google::protobuf::RepeatedPtrField<v1::File>& files) {
  if (files.empty())
    return Fail(Reason::kFileMissing, "the upload lists no file; list the model first, then its data files");
  if (files.size() > kMostFiles) {
    return Fail(Reason::kModelTooLarge,
                fmt::format("the upload has {} files, and the limit is {}; save the weights in one file", files.size(),
                            kMostFiles));
  }
  Upload upload;
  for (const v1::File& declared : files) {
    const size_t index = upload.entries_.size();
    if (!upload.index_of_.emplace(declared.name(), index).second || declared.size_bytes() < 0) {
      return Fail(
          Reason::kOptionInvalid,
          Quoted(declared.name()) + " is listed twice or with a negative size; list each file once, with its size");
    }
    upload.entries_.push_back(
        {.declared = declared, .file = WHITTLE_TRY(File::Create(InputPath(folder, index), declared.name()))});
  }
  return upload;
}

Result<> Upload::Add(const std::string& name, std::optional<int64_t> offset, std::string_view data) {
  Entry& entry = *WHITTLE_TRY(Find(name));
  const int64_t received = entry.file->size();
  if (offset && *offset != received) {
    return Fail(Reason::kChunkOutOfOrder,
                fmt::format("a chunk of {} starts at {}, after {} bytes; send each file's chunks in order",
                            Quoted(name), *offset, received));
  }
  if (std::ssize(data) > entry.declared.size_bytes() - received) {
    return Fail(Reason::kChunkOutOfOrder,
                fmt::format("a chunk of {} runs past its declared size of {} bytes; declare its true size",
                            Quoted(name), entry.declared.size_bytes()));
  }
  entry.digest.Add(data);
  return entry.file->Append(data);
}

Result<std::vector<v1::File>> Upload::Finish(const v1::UploadEnd& end) {
  std::vector<v1::File> files;
  for (Entry& entry : entries_) {
    v1::File& file = files.emplace_back(entry.declared);
    if (entry.file->size() != file.size_bytes()) {
      return Fail(Reason::kUploadIncomplete, fmt::format("{} has {} of its {} bytes; send every chunk before the end",
                                                         Quoted(file.name()), entry.file->size(), file.size_bytes()));
    }
    file.set_sha256(entry.digest.Finish());
    WHITTLE_TRY(CheckDigest(file, entry.declared.sha256()));
  }
  for (const auto& [name, digest] : end.sha256_digests()) {
    WHITTLE_TRY(CheckDigest(files[WHITTLE_TRY(Find(name)) - entries_.data()], digest));
  }
  return files;
}

Result<Upload::Entry*> Upload::Find(const std::string& name) {
  const auto found = index_of_.find(name);
  if (found != index_of_.end()) return &entries_[found->second];
  return Fail(Reason::kFileMissing, "the upload's start does not list " + Quoted(name) + "; list every file there");
}

}  // namespace whittle::server
