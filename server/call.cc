#include "server/call.h"

#include <algorithm>

#include "rpc/attachments.h"
#include "rpc/durations.h"
#include "server/receive.h"

namespace whittle::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kCancellationPoll = 50ms;
// Well under the idle time-outs of gateways.
constexpr auto kHeartbeat = 5s;
// A multiple of 3, so that the base64 of the chunks can be joined, and of large pages of the caller's file. Each slow
// reader holds two.
constexpr int64_t kChunkBytes = 3 * (int64_t{128} << 10);

// The second half of a call: it has a worker run the job, and sends the events and the result.
class Call {
 public:
  Call(const Facilities& facilities, const Caller& caller, Received received)
      : facilities_(facilities), caller_(caller), received_(std::move(received)) {
    progress_.mutable_progress()->set_job_id(caller.record.job_id());
    progress_.mutable_progress()->set_stage(v1::STAGE_QUEUED);
  }

  Result<> Complete() {
    v1::Summary summary = WHITTLE_TRY(Run());
    WHITTLE_TRY(received_.space->Recount());
    WHITTLE_TRY(received_.space->KeepOnlyResult());
    const Stopwatch stopwatch;
    const Result<> sent = SendResults(summary);
    caller_.record.mutable_stages()->set_downloading(SecondsOf(stopwatch.elapsed()));
    return sent;
  }

 private:
  const Limits& limits() const { return facilities_.config.limits; }

  // Waits for the job's end even if the caller has gone, since it holds a worker and disk until then.
  Result<v1::Summary> Run() {
    Assignment assignment;
    *assignment.mutable_request() = received_.request;
    assignment.set_max_nodes(limits().nodes);
    assignment.set_max_nesting(limits().nesting);
    const auto job = std::make_shared<PooledJob>(std::move(assignment), caller_.key, received_.space);
    facilities_.pool.Submit(job);
    Result<> relayed = Send(progress_);
    for (bool is_cancelled = false;;) {
      if (!relayed && !std::exchange(is_cancelled, true)) facilities_.pool.Cancel(job);
      std::optional<Reply> reply = job->Take(kCancellationPoll);
      if (reply && EndsJob(*reply)) {
        caller_.record.mutable_stages()->set_queued(SecondsOf(job->time_in_queue()));
        WHITTLE_TRY(relayed);
        if (reply->has_failure()) return std::unexpected(FromProto(reply->failure()));
        return std::move(*reply->mutable_event()->mutable_summary());
      }
      if (relayed) relayed = Relay(std::move(reply), job->has_replies());
    }
  }

  Result<> Relay(std::optional<Reply> reply, bool another_follows) {
    if (caller_.stream.has_gone()) return caller_.stream.Departure();
    if (!reply) return since_last_event_.elapsed() < kHeartbeat ? Result<>() : Send(progress_);
    if (reply->event().has_pass_statistics()) facilities_.metrics.CountPass(reply->event().pass_statistics());
    if (reply->event().has_rejection()) {
      AddInputFiles(*reply->mutable_event()->mutable_rejection());
      Record(reply->event().rejection());
    }
    if (!reply->event().has_progress()) return Send(std::move(*reply->mutable_event()), another_follows);
    progress_ = reply->event();
    progress_.mutable_progress()->set_job_id(caller_.record.job_id());
    return Send(progress_, another_follows);
  }

  // The upload has the digests of the inputs, so the worker need not read them again.
  void AddInputFiles(v1::Summary& summary) const {
    summary.mutable_input()->clear_files();
    const std::vector<std::string> attachments = AttachmentsOf(received_.request);
    for (const v1::File& file : received_.request.files()) {
      if (&file == &received_.request.files(0) || !std::ranges::contains(attachments, file.name()))
        *summary.mutable_input()->add_files() = file;
    }
  }

  void Record(const v1::Summary& summary) const {
    caller_.record.set_input_nodes(summary.input().size().nodes());
    caller_.record.set_output_nodes(summary.output().size().nodes());
    auto& stages = *caller_.record.mutable_stages();
    stages.set_importing(SecondsOf(summary.import_duration()));
    stages.set_optimizing(SecondsOf(summary.optimize_duration()));
    stages.set_exporting(SecondsOf(summary.export_duration()));
    stages.set_verifying(SecondsOf(summary.verification().duration()));
    if (summary.has_verification()) caller_.record.set_verdict(v1::Verdict_Name(summary.verification().verdict()));
  }

  Result<> SendResults(v1::Summary& summary) {
    Parts parts(received_.space->files().result);
    // The log has one line for a call, with the figures of its first result.
    const auto made = std::ranges::find(summary.variants(), false, &v1::Summary::has_failure);
    Record(made == summary.variants().end() ? summary : *made);
    if (summary.variants().empty()) WHITTLE_TRY(SendResult(summary, parts));
    for (v1::Summary& variant : *summary.mutable_variants()) WHITTLE_TRY(SendResult(variant, parts));
    return caller_.stream.Flush(limits().download_stall);
  }

  Result<> SendResult(v1::Summary& summary, Parts& parts) {
    AddInputFiles(summary);
    if (!summary.has_failure()) facilities_.metrics.CountResult(summary);
    v1::Event event;
    event.set_variant(summary.variant());
    if (!received_.request.options().dry_run() && !summary.has_failure()) {
      *event.mutable_manifest()->mutable_files() = summary.output().files();
      WHITTLE_TRY(Send(event, /*another_follows=*/true));
      for (const v1::File& file : summary.output().files())
        WHITTLE_TRY(SendFile(*parts.NextToRead(file.name(), file.size_bytes()), summary.variant()));
    }
    *event.mutable_summary() = summary;
    return Send(std::move(event));
  }

  Result<> SendFile(const File& file, const std::string& variant) {
    for (int64_t offset = 0; offset < file.size(); offset += kChunkBytes) {
      const int64_t length = std::min(kChunkBytes, file.size() - offset);
      v1::Event event;
      event.set_variant(variant);
      v1::Chunk& chunk = *event.mutable_chunk();
      chunk.set_file(file.label());
      chunk.set_offset_bytes(offset);
      chunk.set_data(WHITTLE_TRY(file.Read(offset, length)));
      WHITTLE_TRY(Send(std::move(event), /*another_follows=*/true));
      caller_.record.set_sent_bytes(caller_.record.sent_bytes() + length);
    }
    return {};
  }

  Result<> Send(v1::Event event, bool another_follows = false) {
    since_last_event_ = {};
    return caller_.stream.Write(std::move(event), another_follows, limits().download_stall);
  }

  const Facilities& facilities_;
  const Caller& caller_;
  Received received_;
  v1::Event progress_;
  Stopwatch since_last_event_;
};

Result<> Serve(const Facilities& facilities, const Caller& caller, decltype(ReceiveStream) receive) {
  const Stopwatch stopwatch;
  Result<Received> received = receive(facilities, caller);
  caller.record.mutable_stages()->set_uploading(SecondsOf(stopwatch.elapsed()));
  const Result<> outcome =
      std::move(received).and_then([&](Received all) { return Call(facilities, caller, std::move(all)).Complete(); });
  if (outcome || outcome.error().reason != Reason::kDiskFull) return outcome;
  return Fail(Reason::kSpoolFull,
              "the disk of the server's --spool-dir is full; try again later, or give it a --max-spool that fits");
}

}  // namespace

Result<> ServeInline(const Facilities& facilities, const Caller& caller) {
  return Serve(facilities, caller, ReceiveInline);
}

Result<> ServeStream(const Facilities& facilities, const Caller& caller) {
  return Serve(facilities, caller, ReceiveStream);
}

}  // namespace whittle::server
