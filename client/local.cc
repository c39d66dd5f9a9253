#include "client/local.h"

#include "client/files/result_set.h"
#include "core/base/cancellation.h"
#include "core/job/job.h"
#include "rpc/convert.h"

namespace whittle::client {

Result<v1::Summary> OptimizeLocally(const Request& request) { return OptimizeWith(AllPasses(), request); }

Result<v1::Summary> OptimizeWith(const Catalogue& catalogue, const Request& request) {
  InputFiles inputs = WHITTLE_TRY(InputFiles::Open(request.input));
  const std::unique_ptr<ResultSet> results = WHITTLE_TRY(ResultSet::Plan(request, inputs));
  ResultSet::Staged staged = WHITTLE_TRY(results->Begin());
  EventObserver observer([&](const v1::Event& event) {
    if (request.on_event) request.on_event(event);
  });
  const auto create_file = [&](const std::string& name, int64_t /*size_bytes*/) {
    return staged.Of(observer.variant())->CreateForJob(name);
  };
  const Job job{.options = WHITTLE_TRY(FromProto(StartOf(request, results->options()))),
                .model = inputs.model(),
                .open_data_file = [&](const std::string& location) { return inputs.OpenData(location); },
                .create_file = create_file,
                .scratch = WHITTLE_TRY(staged.CreateScratch()),
                .open_attachment = OpenAttachment,
                .wants_digests = request.wants_digests,
                .catalogue = &catalogue,
                .stop_token = request.stop_token};
  Backends backends;
  v1::Summary summary = ToProto(WHITTLE_TRY(RunJob(job, backends, observer)));
  WHITTLE_TRY(CheckNotCancelled(request.stop_token));
  WHITTLE_TRY(staged.Commit(summary));
  return results->Finish(std::move(summary));
}

}  // namespace whittle::client
