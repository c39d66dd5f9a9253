#include "client/remote/download.h"

#include "core/api/options.h"
#include "core/base/text.h"
#include "core/onnx/output_segments.h"
#include "rpc/chunk_digest.h"

namespace whittle::client {
namespace {

std::unexpected<Error> BadReply(const std::string& fault) {
  return Fail(Reason::kIoError,
              "the server's reply " + fault + "; try again, and check what stands between you and it");
}

}  // namespace

Download::Download(const Request& request, std::span<const DataFile> uploaded) : request_(request) {
  for (const DataFile& each : uploaded) uploaded_[each.location] = each.file;
}

void Download::Expect(const std::string& variant, Publication* publication, std::set<std::string> allowed_names) {
  results_[variant] = {.publication = publication, .allowed_names = std::move(allowed_names)};
}

Result<> Download::Take(const v1::Event& event) {
  if (!event.has_manifest() && !event.has_chunk() && !event.has_summary()) {
    if (request_.on_event) request_.on_event(event);
    return {};
  }
  const auto result = results_.find(event.variant());
  if (result == results_.end()) return BadReply("has a variant that we did not ask for, " + Quoted(event.variant()));
  if (event.has_manifest()) return Begin(event.manifest(), result->second);
  if (event.has_chunk()) return Add(event.chunk(), result->second);
  result->second.summary = event.summary();
  std::optional<Sha256> digest = std::exchange(result->second.chunks_digest, std::nullopt);
  if (digest && digest->Finish() != event.chunks_sha256()) return BadReply("is damaged");
  result->second.is_checked = digest.has_value();
  return {};
}

Result<> Download::Begin(const v1::Manifest& manifest, Expected& result) {
  if (manifest.files().empty() || manifest.files(0).name() != kResultModelName) return BadReply("has no model");
  if (manifest.reuses_files()) result.chunks_digest.emplace();
  for (const v1::File& file : manifest.files()) {
    if (result.allowed_names.erase(file.name()) == 0)
      return BadReply("has a file that we did not ask for, " + Quoted(file.name()));
    result.entries[file.name()] = {.declared = file,
                                   .file = WHITTLE_TRY(result.publication->CreateForJob(file.name()))};
    total_bytes_ += file.size_bytes();
  }
  return {};
}

Result<> Download::Add(const v1::Chunk& chunk, Expected& result) {
  const auto found = result.entries.find(chunk.file());
  if (found == result.entries.end()) return BadReply("has a chunk of an unlisted file");
  Entry& entry = found->second;
  if (result.summary) return BadReply("has a chunk after its summary");
  const int64_t size = chunk.has_reused() ? chunk.reused().size_bytes() : std::ssize(chunk.data());
  if (size > entry.declared.size_bytes() - entry.file->size()) return BadReply("is longer than it said");
  const int64_t start = entry.file->size();
  WHITTLE_TRY(chunk.has_reused() ? Reuse(chunk.reused(), *entry.file) : entry.file->Append(chunk.data()));
  if (result.chunks_digest) AddToDigest(chunk, *result.chunks_digest);
  // An input can change with no trace in its size or time, so what was reused is checked too.
  if (!entry.declared.sha256().empty() && chunk.has_reused())
    WHITTLE_TRY(entry.digest.Add(*entry.file, start, size, request_.stop_token));
  if (!entry.declared.sha256().empty()) entry.digest.Add(chunk.data());
  done_bytes_ += size;
  if (request_.on_transfer) request_.on_transfer(Direction::kDownload, done_bytes_, total_bytes_);
  return {};
}

Result<> Download::Reuse(const v1::FileRange& range, File& target) const {
  const auto source = uploaded_.find(range.file());
  if (source == uploaded_.end() || range.offset_bytes() < 0 || range.size_bytes() < 0 ||
      range.size_bytes() > source->second->size() - range.offset_bytes())
    return BadReply("points outside the model's files");
  OutputSegments contents;
  contents.Append(Bytes(source->second, range.offset_bytes(), range.size_bytes()));
  target.Reserve(range.size_bytes());
  return contents.WriteTo(target, request_.stop_token);
}

Result<v1::Summary> Download::Check(const std::string& variant) {
  Expected& result = results_.at(variant);
  if (!result.summary || result.summary->variant() != variant || !result.summary->variants().empty())
    return BadReply("is incomplete");
  if (!variant.empty() && result.summary->has_failure()) return *result.summary;
  if (result.entries.empty() && !request_.options.dry_run()) return BadReply("is incomplete");
  for (auto& [name, entry] : result.entries) {
    if (entry.file->size() != entry.declared.size_bytes()) return BadReply("has too little of " + Quoted(name));
    const bool needs_no_digest = result.is_checked && entry.declared.sha256().empty();
    if (!needs_no_digest && entry.digest.Finish() != entry.declared.sha256())
      return BadReply("has a damaged " + Quoted(name) + ", or the input has changed meanwhile");
  }
  if (request_.options.verify() && !result.summary->has_verification()) return BadReply("has no verdict");
  return *result.summary;
}

Result<v1::Summary> Download::Finish() {
  if (request_.options.variants().empty()) return Check("");
  v1::Summary all;
  for (const std::string& variant : request_.options.variants()) *all.add_variants() = WHITTLE_TRY(Check(variant));
  all.set_version(all.variants(0).version());
  *all.mutable_options() = request_.options;
  *all.mutable_input() = all.variants(0).input();
  return all;
}

}  // namespace whittle::client
