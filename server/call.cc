#include "server/call.h"

#include <algorithm>

#include "core/base/text.h"
#include "rpc/attachments.h"
#include "rpc/chunk_digest.h"
#include "rpc/durations.h"
#include "server/receive.h"
#include "server/result_layout.h"

namespace whittle::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kCancellationPoll = 50ms;
// Well under the idle time-outs of gateways.
constexpr auto kHeartbeat = 5s;

// The second half of a call: it has a worker run the job, and sends the events and the result.
class Call {
 public:
  Call(const Facilities& facilities, const Caller& caller, Received received)
      : facilities_(facilities), caller_(caller), received_(std::move(received)) {
    progress_.mutable_progress()->set_job_id(caller.record.job_id());
    progress_.mutable_progress()->set_stage(v1::STAGE_QUEUED);
  }

  Result<> Complete() {
    caller_.tenant->set_phase(Tenant::Phase::kQueued);
    Reply reply = WHITTLE_TRY(Run());
    caller_.tenant->set_phase(Tenant::Phase::kDownloading);
    if (reply.retires() || reply.has_failure()) WHITTLE_TRY(BlameDevice(reply));
    if (reply.has_failure()) return std::unexpected(FromProto(reply.failure()));
    ResultReader result(received_.space->files(), received_.request, {reply.extents().begin(), reply.extents().end()});
    WHITTLE_TRY(received_.space->Recount());
    WHITTLE_TRY(received_.space->KeepOnlyResult(result.needs_upload()));
    const Stopwatch stopwatch;
    const Result<> sent = SendResults(*reply.mutable_event()->mutable_summary(), result);
    caller_.record.mutable_stages()->set_downloading(SecondsOf(stopwatch.elapsed()));
    caller_.trace.AddSpan("download", stopwatch.elapsed(), {{"whittle.bytes", caller_.record.sent_bytes()}}, {});
    return sent;
  }

 private:
  const Limits& limits() const { return facilities_.config.limits; }

  // Waits for the job's end even if the caller has gone, since it holds a worker and disk until then.
  Result<Reply> Run() {
    Assignment assignment;
    *assignment.mutable_request() = received_.request;
    assignment.set_max_nodes(limits().nodes);
    assignment.set_max_nesting(limits().nesting);
    assignment.set_expects_gpu(facilities_.devices.expects_gpu());
    const Stopwatch since_queued;
    const auto job = std::make_shared<PooledJob>(std::move(assignment), caller_.tenant->caller(), received_.space);
    facilities_.pool.Submit(job);
    Result<> relayed = Send(progress_);
    for (bool is_cancelled = false;;) {
      if (!relayed && !std::exchange(is_cancelled, true)) facilities_.pool.Cancel(job);
      std::optional<Reply> reply = job->Take(kCancellationPoll);
      if (reply && EndsJob(*reply)) {
        CountStage();
        caller_.record.mutable_stages()->set_queued(SecondsOf(job->time_in_queue()));
        caller_.trace.AddSpan("queue", job->time_in_queue(), {}, since_queued.elapsed() - job->time_in_queue());
        WHITTLE_TRY(relayed);
        return std::move(*reply);
      }
      if (reply) caller_.tenant->set_phase(Tenant::Phase::kRunning);
      if (relayed) relayed = reply ? Relay(std::move(*reply), job->has_replies()) : KeepInformed(job->position());
    }
  }

  // Whether the device failed on this model alone, or is gone for all, decides if the caller should try elsewhere.
  Result<> BlameDevice(const Reply& reply) {
    const bool lacked_device = reply.has_failure() && FromProto(reply.failure()).reason == Reason::kDeviceUnavailable;
    const v1::Device device = received_.request.options().device();
    if (!reply.retires() && !(lacked_device && facilities_.devices.StartedWith(device))) return {};
    const int64_t probe = facilities_.devices.RequestProbe();
    if (!lacked_device) return {};
    while (!facilities_.devices.AwaitProbe(probe, kCancellationPoll)) WHITTLE_TRY(KeepInformed(0));
    return facilities_.devices.Check(device);
  }

  Result<> KeepInformed(int queue_position) {
    if (caller_.stream.has_gone()) return caller_.stream.Departure();
    const int told = progress_.progress().queue_position();
    const bool has_news = queue_position > 0 && queue_position != told;
    if (since_last_event_.elapsed() < (!has_news ? kHeartbeat : told == 0 ? 0s : 1s)) return {};
    progress_.mutable_progress()->set_queue_position(queue_position);
    return Send(progress_);
  }

  // By the clock, since the summaries of variants each repeat the time of the work that they share.
  void CountStage() {
    const double seconds = SecondsOf(std::exchange(in_stage_, {}).elapsed());
    auto& stages = *caller_.record.mutable_stages();
    const v1::Stage stage = progress_.progress().stage();
    if (stage == v1::STAGE_IMPORTING) stages.set_importing(stages.importing() + seconds);
    if (stage == v1::STAGE_OPTIMIZING || stage == v1::STAGE_MEASURING)
      stages.set_optimizing(stages.optimizing() + seconds);
    if (stage == v1::STAGE_EXPORTING) stages.set_exporting(stages.exporting() + seconds);
    if (stage == v1::STAGE_VERIFYING) stages.set_verifying(stages.verifying() + seconds);
  }

  void CountPass(const v1::PassStatistics& pass) const {
    facilities_.metrics.CountPass(pass);
    caller_.trace.AddSpan("pass " + Printable(pass.pass_name()), FromProto(pass.duration()),
                          {{"whittle.round", pass.round()}, {"whittle.nodes", pass.output().nodes()}}, {});
  }

  Result<> Relay(Reply reply, bool another_follows) {
    if (caller_.stream.has_gone()) return caller_.stream.Departure();
    if (reply.event().has_pass_statistics()) CountPass(reply.event().pass_statistics());
    if (reply.event().has_rejection()) {
      AddInputFiles(*reply.mutable_event()->mutable_rejection());
      Record(reply.event().rejection());
    }
    if (!reply.event().has_progress()) return Send(std::move(*reply.mutable_event()), another_follows);
    CountStage();
    progress_ = reply.event();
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
    if (summary.has_verification()) caller_.record.set_verdict(v1::Verdict_Name(summary.verification().verdict()));
  }

  Result<> SendResults(v1::Summary& summary, ResultReader& result) {
    // The log has one line for a call, with the figures of its first result.
    const auto made = std::ranges::find(summary.variants(), false, &v1::Summary::has_failure);
    Record(made == summary.variants().end() ? summary : *made);
    if (summary.variants().empty()) WHITTLE_TRY(SendResult(summary, result));
    for (v1::Summary& variant : *summary.mutable_variants()) WHITTLE_TRY(SendResult(variant, result));
    return caller_.stream.Flush(limits().download_stall);
  }

  Result<> SendResult(v1::Summary& summary, ResultReader& result) {
    AddInputFiles(summary);
    if (!summary.has_failure()) facilities_.metrics.CountResult(summary);
    v1::Event event;
    event.set_variant(summary.variant());
    if (!received_.request.options().dry_run() && !summary.has_failure()) {
      *event.mutable_manifest()->mutable_files() = summary.output().files();
      event.mutable_manifest()->set_reuses_files(received_.request.reuses_files());
      WHITTLE_TRY(Send(event, /*another_follows=*/true));
      Sha256 digest;
      for (const v1::File& file : summary.output().files())
        WHITTLE_TRY(SendFile(file, summary.variant(), result, digest));
      if (received_.request.reuses_files()) event.set_chunks_sha256(digest.Finish());
    }
    *event.mutable_summary() = summary;
    return Send(std::move(event));
  }

  Result<> SendFile(const v1::File& file, const std::string& variant, ResultReader& result, Sha256& digest) {
    for (int64_t offset = 0; offset < file.size_bytes();) {
      v1::Event event;
      event.set_variant(variant);
      v1::Chunk& chunk = *event.mutable_chunk() = WHITTLE_TRY(result.Next(file.size_bytes() - offset));
      chunk.set_file(file.name());
      chunk.set_offset_bytes(offset);
      if (received_.request.reuses_files()) AddToDigest(chunk, digest);
      const int64_t sent = std::ssize(chunk.data());
      offset += sent + chunk.reused().size_bytes();
      WHITTLE_TRY(Send(std::move(event), /*another_follows=*/true));
      caller_.record.set_sent_bytes(caller_.record.sent_bytes() + sent);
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
  Stopwatch in_stage_;
};

Result<> Serve(const Facilities& facilities, const Caller& caller, decltype(ReceiveStream) receive) {
  const Stopwatch stopwatch;
  Result<Received> received = receive(facilities, caller);
  caller.record.mutable_stages()->set_uploading(SecondsOf(stopwatch.elapsed()));
  caller.trace.AddSpan("upload", stopwatch.elapsed(), {{"whittle.bytes", caller.record.received_bytes()}}, {});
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
