#include "server/call.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/pipeline/job.h"
#include "proto/convert.h"
#include "server/spool.h"
#include "server/upload.h"

namespace whittle::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kCancellationPoll = 50ms;
// Well under the idle time-outs of gateways.
constexpr auto kHeartbeat = 5s;
// A multiple of 3, so that the base64 of the chunks can be joined.
constexpr int64_t kChunkBytes = (int64_t{1} << 20) - 1;

std::unexpected<Error> CallerHasGone() { return Fail(Reason::kCancelled, "the call was cancelled"); }

class Call {
 public:
  static Result<Call> Start(const Facilities& facilities, const std::string& job_id, v1::Options options,
                            Caller& caller) {
    WHITTLE_TRY(CheckOptions(WHITTLE_TRY(FromProto(options))));
    if (options.device() == v1::DEVICE_UNSPECIFIED) options.set_device(facilities.config.device);
    return Call(facilities, job_id, std::move(options), caller,
                WHITTLE_TRY(TemporaryFolder::Create(facilities.spool, "job-")));
  }

  const std::string& folder() const { return folder_.path(); }

  // Runs the job on the uploaded files, and sends its result.
  Result<> Complete(const std::vector<v1::File>& inputs) {
    Assignment assignment;
    *assignment.mutable_options() = options_;
    assignment.set_folder(folder());
    for (const v1::File& file : inputs) assignment.add_input_names(file.name());
    v1::Summary summary = WHITTLE_TRY(Run(std::move(assignment)));
    facilities_.metrics.CountJob(summary);
    // The upload has the digests of the inputs, so the worker need not read them again.
    summary.mutable_input()->mutable_files()->Assign(inputs.begin(), inputs.end());
    return SendResult(std::move(summary));
  }

 private:
  Call(const Facilities& facilities, const std::string& job_id, v1::Options options, Caller& caller,
       TemporaryFolder folder)
      : facilities_(facilities), options_(std::move(options)), caller_(caller), folder_(std::move(folder)) {
    progress_.mutable_progress()->set_job_id(job_id);
    progress_.mutable_progress()->set_stage(v1::STAGE_QUEUED);
  }

  // Waits for the job's end even if the caller has gone, since its folder is in use until then.
  Result<v1::Summary> Run(Assignment assignment) {
    WHITTLE_TRY(Send(progress_));
    const std::shared_ptr<PooledJob> job = facilities_.pool.Submit(std::move(assignment));
    bool is_cancelled = false;
    while (true) {
      const std::optional<Reply> reply = job->Take(kCancellationPoll);
      if (reply && reply->has_failure()) return std::unexpected(ErrorOf(reply->failure()));
      if (reply && EndsJob(*reply)) return reply->event().summary();
      if (!is_cancelled && (caller_.has_cancelled() || !Relay(reply))) {
        is_cancelled = true;
        facilities_.pool.Cancel(job);
      }
    }
  }

  Result<> Relay(const std::optional<Reply>& reply) {
    if (!reply) return since_last_event_.elapsed() < kHeartbeat ? Result<>() : Send(progress_);
    if (!reply->event().has_progress()) return Send(reply->event());
    progress_.mutable_progress()->set_stage(reply->event().progress().stage());
    return Send(progress_);
  }

  Result<> SendResult(v1::Summary summary) {
    v1::Event event;
    *event.mutable_manifest()->mutable_files() = summary.output().files();
    WHITTLE_TRY(Send(event));
    for (int index = 0; index < summary.output().files_size(); ++index) {
      WHITTLE_TRY(SendFile(index, summary.output().files(index).name()));
    }
    *event.mutable_summary() = std::move(summary);
    return Send(std::move(event));
  }

  Result<> SendFile(size_t index, const std::string& name) {
    const std::shared_ptr<File> file = WHITTLE_TRY(File::OpenForReading(ResultPath(folder(), index), name));
    for (int64_t offset = 0; offset < file->size(); offset += kChunkBytes) {
      v1::Event event;
      v1::Chunk& chunk = *event.mutable_chunk();
      chunk.set_file(name);
      chunk.set_offset_bytes(offset);
      chunk.set_data(WHITTLE_TRY(file->Read(offset, std::min(kChunkBytes, file->size() - offset))));
      WHITTLE_TRY(Send(std::move(event)));
    }
    return {};
  }

  Result<> Send(v1::Event event) {
    since_last_event_ = {};
    return caller_.Write(std::move(event)) ? Result<>() : CallerHasGone();
  }

  const Facilities& facilities_;
  v1::Options options_;
  Caller& caller_;
  TemporaryFolder folder_;
  v1::Event progress_;
  Stopwatch since_last_event_;
};

// A failed read does not tell a closed stream from a broken one, so only the end marker completes an upload.
Result<std::vector<v1::File>> Receive(const std::string& folder, const v1::UploadStart& start, Caller& caller) {
  Upload upload = WHITTLE_TRY(Upload::Start(folder, start.files()));
  v1::OptimizeStreamRequest request;
  while (caller.Read(request)) {
    if (request.has_end()) return upload.Finish(request.end());
    if (!request.has_chunk())
      return Fail(Reason::kChunkOutOfOrder,
                  "the upload has a second start or an empty message; send one start, the chunks and an end");
    const v1::Chunk& chunk = request.chunk();
    WHITTLE_TRY(upload.Add(chunk.file(), chunk.has_offset_bytes() ? std::optional(chunk.offset_bytes()) : std::nullopt,
                           chunk.data()));
  }
  if (caller.has_cancelled()) return CallerHasGone();
  return Fail(Reason::kUploadIncomplete, "the stream closed before the upload's end; finish with an `end` message");
}

Result<std::vector<v1::File>> Spool(const std::string& folder, const std::string& model) {
  google::protobuf::RepeatedPtrField<v1::File> files;
  v1::File& file = *files.Add();
  file.set_name(kResultModelName);
  file.set_size_bytes(std::ssize(model));
  Upload upload = WHITTLE_TRY(Upload::Start(folder, files));
  WHITTLE_TRY(upload.Add(file.name(), 0, model));
  return upload.Finish({});
}

}  // namespace

Result<> ServeInline(const Facilities& facilities, const std::string& job_id, const v1::OptimizeRequest& request,
                     Caller& caller) {
  if (std::ssize(request.model()) > kMostInlineBytes) {
    return Fail(Reason::kModelTooLarge,
                fmt::format("Optimize takes models of up to {}; use OptimizeStream", FormatBytes(kMostInlineBytes)));
  }
  v1::Options options = request.options();
  if (WHITTLE_TRY(FromProto(options)).weights == Weights::kExternal) {
    return Fail(Reason::kOptionInvalid, "Optimize replies with one file; use OptimizeStream for external weights");
  }
  options.set_weights(v1::WEIGHTS_INLINE);
  Call call = WHITTLE_TRY(Call::Start(facilities, job_id, std::move(options), caller));
  return call.Complete(WHITTLE_TRY(Spool(call.folder(), request.model())));
}

Result<> ServeStream(const Facilities& facilities, const std::string& job_id, Caller& caller) {
  v1::OptimizeStreamRequest first;
  if (!caller.Read(first) || !first.has_start()) {
    return Fail(Reason::kUploadIncomplete, "the upload has no start; send a `start` message first");
  }
  Call call = WHITTLE_TRY(Call::Start(facilities, job_id, first.start().options(), caller));
  return call.Complete(WHITTLE_TRY(Receive(call.folder(), first.start(), caller)));
}

}  // namespace whittle::server
