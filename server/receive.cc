#include "server/receive.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/job/job.h"
#include "rpc/convert.h"
#include "server/upload.h"

namespace whittle::server {
namespace {

using Arrival = Stream::Arrival;

// Any call may hold a message of this size, since --queue-length bounds the calls.
constexpr int64_t kMaxPartBytes = int64_t{8} << 20;

// Enough for each file's name, size and digest, and for a refusal that can tell how many files there are.
int64_t MaxFields(const Limits& limits) { return 4 * int64_t{limits.files} + 100'000; }

// A failed read does not tell a closed stream from a broken one, so only the end marker completes an upload.
Result<> CheckArrival(const Facilities& facilities, const Stream& stream, Arrival arrival,
                      Clock::time_point last_progress, std::string_view if_closed) {
  const Milliseconds patience = facilities.config.limits.upload_stall;
  if (facilities.admission.closing().stop_requested()) return Draining();
  if (arrival == Arrival::kEnd)
    return stream.has_gone() ? stream.Departure() : Fail(Reason::kUploadIncomplete, std::string(if_closed));
  if (arrival == Arrival::kMessage && Clock::now() <= last_progress + patience) return {};
  return Fail(Reason::kUploadStalled,
              "too little data arrived for " + FormatDuration(patience) +
                  ", which is the server's --upload-stall; send without pauses, in chunks of about 1 MiB");
}

// Makes every check that needs no data.
Result<Received> Begin(const Facilities& facilities, const Caller& caller, const v1::UploadStart& start) {
  const int64_t bytes = WHITTLE_TRY(Upload::Check(start, facilities.config.limits));
  caller.record.set_model(Printable(start.files(0).name()));
  WHITTLE_TRY(CheckOptions(WHITTLE_TRY(FromProto(start.options()))));
  Received received{.request = start};
  v1::Options& options = *received.request.mutable_options();
  if (options.device() == v1::DEVICE_UNSPECIFIED) options.set_device(facilities.config.device);
  WHITTLE_TRY(facilities.devices.Check(options.device()));
  received.space = WHITTLE_TRY(JobSpace::Create(facilities.config.spool_dir, facilities.spool, caller.tenant, bytes));
  WHITTLE_TRY(caller.ticket.DeclareSize(bytes));
  if (facilities.config.requires_verification) {
    options.set_verify(true);
    options.set_allow_unverified(false);
    options.clear_rtol();
    options.clear_atol();
  }
  return received;
}

Result<> HoldInline(const Limits& limits, Quota::Share& memory, int64_t bytes) {
  if (memory.Resize(bytes <= kMaxPartBytes ? 0 : std::min(bytes, limits.inline_bytes))) return {};
  return Fail(
      Reason::kQueueFull,
      fmt::format(
          "other calls hold too much of the server's --max-inline-total of {}; try again, or use OptimizeStream",
          FormatBytes(limits.inline_total_bytes)));
}

// gRPC buffers a message whole, and tells its size only then. Until that, the connection shows how much has come.
Result<v1::OptimizeRequest> ReadInline(const Facilities& facilities, const Caller& caller, Quota::Share& memory) {
  constexpr Milliseconds kLookInterval{10};
  const Limits& limits = facilities.config.limits;
  Stream& stream = caller.stream;
  const Clock::time_point start = Clock::now();
  Connections::Meter meter(caller.visit);
  Arrival arrival = Arrival::kNotYet;
  while ((arrival = stream.Await(Clock::now() + kLookInterval, facilities.admission.closing())) == Arrival::kNotYet &&
         Clock::now() <= start + limits.upload_stall && !facilities.admission.closing().stop_requested())
    WHITTLE_TRY(HoldInline(limits, memory, meter.Read()));
  WHITTLE_TRY(CheckArrival(facilities, stream, arrival, start, "the call has no request; send one"));
  WHITTLE_TRY(HoldInline(limits, memory, stream.message_bytes()));
  v1::OptimizeRequest request;
  WHITTLE_TRY(stream.Parse(request, MaxFields(limits)));
  if (std::ssize(request.model()) + std::ssize(request.sample()) <= limits.inline_bytes) return request;
  return Fail(Reason::kModelTooLarge,
              fmt::format("the model is past the server's --max-inline of {}; use OptimizeStream",
                          FormatBytes(limits.inline_bytes)));
}

Result<> ReadPart(const Facilities& facilities, Stream& stream, Clock::time_point last_progress,
                  v1::OptimizeStreamRequest& part) {
  // The last chunk should not be held while the next is awaited.
  part = {};
  const Arrival arrival =
      stream.Await(last_progress + facilities.config.limits.upload_stall, facilities.admission.closing());
  WHITTLE_TRY(CheckArrival(facilities, stream, arrival, last_progress,
                           "the stream closed before the upload's end; send a `start`, the chunks and an `end`"));
  if (stream.message_bytes() <= kMaxPartBytes) return stream.Parse(part, MaxFields(facilities.config.limits));
  return Fail(Reason::kModelTooLarge, fmt::format("a message of the upload is past {}; send chunks of about 1 MiB",
                                                  FormatBytes(kMaxPartBytes)));
}

// Disk is held for the bytes that have come, and never for those that a caller only promises. True at the end.
Result<bool> Spool(const v1::OptimizeStreamRequest& part, Upload& upload, JobSpace& space) {
  const int64_t padding = part.has_end() ? Parts::kAlignment * (std::ssize(upload.files()) - 1) : 0;
  WHITTLE_TRY(space.HoldUploaded(std::ssize(part.chunk().data()) + padding));
  return upload.Take(part);
}

}  // namespace

Result<Received> ReceiveInline(const Facilities& facilities, const Caller& caller) {
  Quota::Share memory(facilities.inline_memory, caller.tenant);
  v1::OptimizeRequest request = WHITTLE_TRY(ReadInline(facilities, caller, memory));
  if (WHITTLE_TRY(FromProto(request.options())).weights == Weights::kExternal) {
    return Fail(Reason::kOptionInvalid, "Optimize replies with one file; use OptimizeStream for external weights");
  }
  v1::UploadStart start;
  *start.mutable_options() = request.options();
  start.mutable_options()->set_weights(v1::WEIGHTS_INLINE);
  std::vector<v1::OptimizeStreamRequest> parts;
  const auto add_file = [&](std::string_view name, std::string& data) {
    v1::File& file = *start.add_files();
    file.set_name(name);
    file.set_size_bytes(std::ssize(data));
    v1::Chunk& chunk = *parts.emplace_back().mutable_chunk();
    chunk.set_file(name);
    chunk.set_data(std::move(data));
  };
  add_file(kResultModelName, *request.mutable_model());
  if (!request.sample().empty()) {
    start.set_sample_file("sample.npz");
    add_file(start.sample_file(), *request.mutable_sample());
  }
  parts.emplace_back().mutable_end();
  Received received = WHITTLE_TRY(Begin(facilities, caller, start));

  Upload upload(start, received.space->files().upload);
  for (const v1::OptimizeStreamRequest& part : parts) WHITTLE_TRY(Spool(part, upload, *received.space));
  caller.record.set_received_bytes(upload.received_bytes());
  received.request.mutable_files()->Assign(upload.files().begin(), upload.files().end());
  return received;
}

Result<Received> ReceiveStream(const Facilities& facilities, const Caller& caller) {
  v1::OptimizeStreamRequest part;
  WHITTLE_TRY(ReadPart(facilities, caller.stream, Clock::now(), part));
  if (!part.has_start())
    return Fail(Reason::kUploadIncomplete, "the upload has no start; send a `start` message first");
  Received received = WHITTLE_TRY(Begin(facilities, caller, part.start()));

  Upload upload(part.start(), received.space->files().upload);
  const Clock::time_point start = Clock::now();
  Clock::time_point last_progress = start;
  for (bool is_complete = false; !is_complete;) {
    WHITTLE_TRY(ReadPart(facilities, caller.stream, last_progress, part));
    is_complete = WHITTLE_TRY(Spool(part, upload, *received.space));
    caller.record.set_received_bytes(upload.received_bytes());
    // Empty chunks, or a byte now and then, would hold a place for ever.
    constexpr int64_t kMinBytesPerSecond = 64 << 10;
    const auto earned =
        facilities.config.limits.job_time + std::chrono::seconds(upload.received_bytes() / kMinBytesPerSecond);
    if (!part.chunk().data().empty()) last_progress = std::min(Clock::now(), start + earned);
  }
  received.request.mutable_files()->Assign(upload.files().begin(), upload.files().end());
  return received;
}

}  // namespace whittle::server
