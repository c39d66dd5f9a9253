#include "client/client.h"

#include <algorithm>

#include "client/files/naming.h"
#include "client/files/result_set.h"
#include "client/remote/connection.h"
#include "client/remote/download.h"
#include "core/job/job.h"
#include "rpc/attachments.h"
#include "rpc/credentials.h"

namespace whittle::client {
namespace {

using Stream = grpc::ClientReaderWriter<v1::OptimizeStreamRequest, v1::OptimizeStreamResponse>;

constexpr int64_t kChunkBytes = int64_t{1} << 20;
constexpr auto kCapabilitiesPatience = std::chrono::seconds(10);

struct Parcel {
  v1::UploadStart start;        // Without its list of files.
  std::vector<DataFile> files;  // The model, its data files, and then the attachments.
  size_t data_file_count = 0;
};

// Finding the data files takes an import, which also refuses a broken model before its upload.
Result<Parcel> Pack(InputFiles& inputs, const Request& request, const v1::Options& options) {
  Parcel parcel{.start = StartOf(request, options), .files = WHITTLE_TRY(inputs.Import()).data_files};
  const auto free_name = [&](const std::filesystem::path& path) {
    std::string name = DisplayName(path);
    while (std::ranges::contains(parcel.files, name, &DataFile::location)) name += "_";
    return name;
  };
  parcel.start.set_reuses_files(true);
  parcel.start.set_skips_result_digests(request.may_omit_digests && !request.wants_digests);
  parcel.data_file_count = parcel.files.size();
  parcel.files.insert(parcel.files.begin(), {.location = free_name(request.input), .file = inputs.model()});
  size_t next = parcel.files.size();
  for (const std::string& path : whittle::AttachmentsOf(parcel.start))
    parcel.files.push_back({.location = free_name(path), .file = WHITTLE_TRY(OpenAttachment(path))});
  RenameAttachments(parcel.start, [&](const std::string& /*path*/) { return parcel.files[next++].location; });
  return parcel;
}

// Protobuf carries only UTF-8.
Result<> CheckSendable(const std::string& name) {
  if (Printable(name, name.size()) == name) return {};
  return Fail(Reason::kOptionInvalid,
              "the file name " + Quoted(name) + " is not plain UTF-8; rename the file, or leave out --server");
}

std::set<std::string> ResultNames(const Parcel& parcel, const std::string& data_file_name) {
  if (parcel.start.options().dry_run()) return {};
  std::set<std::string> names = {std::string(kResultModelName), data_file_name};
  for (const DataFile& data : std::span(parcel.files).subspan(1, parcel.data_file_count)) {
    if (parcel.start.options().weights() == v1::WEIGHTS_SAME) names.insert(CanonicalLocation(data.location));
  }
  std::erase_if(names, [](const std::string& name) { return name != kResultModelName && !IsSafeDataFileName(name); });
  return names;
}

// A write fails when the server has ended the call. Its status says why, so that is no error here.
Result<> Upload(Stream& stream, const Parcel& parcel, const Request& request) {
  v1::OptimizeStreamRequest message;
  *message.mutable_start() = parcel.start;
  int64_t total = 0;
  for (const auto& [name, file] : parcel.files) {
    v1::File& entry = *message.mutable_start()->add_files();
    entry.set_name(name);
    entry.set_size_bytes(file->size());
    total += file->size();
  }
  if (!stream.Write(message)) return {};
  int64_t done = 0;
  v1::UploadEnd end;
  for (const auto& [name, file] : parcel.files) {
    Sha256 digest;
    for (int64_t offset = 0; offset < file->size(); offset += kChunkBytes) {
      v1::Chunk& chunk = *message.mutable_chunk();
      chunk.set_file(name);
      chunk.set_offset_bytes(offset);
      chunk.set_data(WHITTLE_TRY(file->Read(offset, std::min(kChunkBytes, file->size() - offset))));
      digest.Add(chunk.data());
      if (!stream.Write(message)) return {};
      done += std::ssize(chunk.data());
      if (request.on_transfer) request.on_transfer(Direction::kUpload, done, total);
    }
    (*end.mutable_sha256_digests())[name] = digest.Finish();
  }
  *message.mutable_end() = std::move(end);
  stream.WriteLast(message, {});
  return {};
}

Result<grpc::Status> Exchange(Stream& stream, grpc::ClientContext& context, const Parcel& parcel,
                              const Request& request, Download& download) {
  Result<> own_part = Upload(stream, parcel, request);
  for (v1::OptimizeStreamResponse response; own_part && stream.Read(&response);)
    own_part = download.Take(response.event());
  if (!own_part) context.TryCancel();
  grpc::Status status = stream.Finish();
  WHITTLE_TRY(own_part);
  return status;
}

}  // namespace

Client::Client(std::string address, ConnectionOptions options)
    : connection_(std::make_shared<Connection>(std::move(address), std::move(options))) {}

Result<v1::Summary> Client::Optimize(const Request& request) const {
  InputFiles inputs = WHITTLE_TRY(InputFiles::Open(request.input));
  const std::unique_ptr<ResultSet> results = WHITTLE_TRY(ResultSet::Plan(request, inputs));
  const Parcel parcel = WHITTLE_TRY(Pack(inputs, request, results->options()));
  for (const auto& [variant, files] : results->results()) WHITTLE_TRY(CheckSendable(files.options().data_file_name()));
  for (const DataFile& file : parcel.files) WHITTLE_TRY(CheckSendable(file.location));
  if (!FitsHeader(request.request_id))
    return Fail(Reason::kOptionInvalid, "the request's id has a character outside ASCII; give a plain one");

  v1::Summary summary;
  const auto attempt = [&](v1::OptimizerService::Stub& stub, grpc::ClientContext& context) -> Result<grpc::Status> {
    if (!request.request_id.empty()) context.AddMetadata(std::string(kRequestIdHeader), request.request_id);
    ResultSet::Staged staged = WHITTLE_TRY(results->Begin());
    Download download(request, std::span(parcel.files).first(1 + parcel.data_file_count));
    for (const auto& [variant, files] : results->results())
      download.Expect(variant, staged.Of(variant), ResultNames(parcel, files.options().data_file_name()));
    grpc::Status status = WHITTLE_TRY(Exchange(*stub.OptimizeStream(&context), context, parcel, request, download));
    if (!status.ok()) return status;
    summary = WHITTLE_TRY(download.Finish());
    WHITTLE_TRY(staged.Commit(summary));
    return status;
  };
  WHITTLE_TRY(connection_->Call(attempt, request.on_retry, request.stop_token));
  return results->Finish(std::move(summary));
}

Result<v1::GetCapabilitiesResponse> Client::GetCapabilities() const {
  v1::GetCapabilitiesResponse response;
  const auto attempt = [&](v1::OptimizerService::Stub& stub, grpc::ClientContext& context) {
    return stub.GetCapabilities(&context, {}, &response);
  };
  WHITTLE_TRY(connection_->Call(attempt, nullptr, {}, kCapabilitiesPatience));
  return response;
}

}  // namespace whittle::client
