#include "client/remote/download.h"

#include "core/api/options.h"
#include "core/base/text.h"

namespace whittle::client {
namespace {

std::unexpected<Error> BadReply(const std::string& fault) {
  return Fail(Reason::kIoError,
              "the server's reply " + fault + "; try again, and check what stands between you and it");
}

}  // namespace

Result<> Download::Take(const v1::Event& event) {
  if (event.has_manifest()) return Begin(event.manifest());
  if (event.has_chunk()) return Add(event.chunk());
  if (event.has_summary()) {
    summary_ = event.summary();
  } else if (request_.on_event) {
    request_.on_event(event);
  }
  return {};
}

Result<> Download::Begin(const v1::Manifest& manifest) {
  if (manifest.files().empty() || manifest.files(0).name() != kResultModelName) return BadReply("has no model");
  for (const v1::File& file : manifest.files()) {
    if (allowed_names_.erase(file.name()) == 0)
      return BadReply("has a file that we did not ask for, " + Quoted(file.name()));
    entries_[file.name()] = {.declared = file, .file = WHITTLE_TRY(publication_->CreateForJob(file.name()))};
    total_bytes_ += file.size_bytes();
  }
  return {};
}

Result<> Download::Add(const v1::Chunk& chunk) {
  const auto found = entries_.find(chunk.file());
  if (found == entries_.end()) return BadReply("has a chunk of an unlisted file");
  Entry& entry = found->second;
  if (std::ssize(chunk.data()) > entry.declared.size_bytes() - entry.file->size())
    return BadReply("is longer than it said");
  entry.digest.Add(chunk.data());
  WHITTLE_TRY(entry.file->Append(chunk.data()));
  done_bytes_ += std::ssize(chunk.data());
  if (request_.on_transfer) request_.on_transfer(Direction::kDownload, done_bytes_, total_bytes_);
  return {};
}

Result<v1::Summary> Download::Finish() {
  if (!summary_ || (entries_.empty() && !request_.options.dry_run())) return BadReply("is incomplete");
  for (auto& [name, entry] : entries_) {
    if (entry.file->size() != entry.declared.size_bytes()) return BadReply("has too little of " + Quoted(name));
    if (entry.digest.Finish() != entry.declared.sha256()) return BadReply("has a damaged " + Quoted(name));
  }
  if (request_.options.verify() && !summary_->has_verification()) return BadReply("has no verdict");
  if (publication_ != nullptr) WHITTLE_TRY(publication_->Commit());
  return *summary_;
}

}  // namespace whittle::client
