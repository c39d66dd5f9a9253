#include "client/local.h"

#include "client/files/result_files.h"
#include "core/base/cancellation.h"
#include "core/job/job.h"
#include "rpc/convert.h"

namespace whittle::client {

Result<v1::Summary> OptimizeLocally(const Request& request) { return OptimizeWith(AllPasses(), request); }

Result<v1::Summary> OptimizeWith(const Catalogue& catalogue, const Request& request) {
  InputFiles inputs = WHITTLE_TRY(InputFiles::Open(request.input));
  const ResultFiles results = WHITTLE_TRY(ResultFiles::Plan(request, inputs));
  const std::unique_ptr<Publication> publication = WHITTLE_TRY(results.Begin());
  const Job job{
      .options = WHITTLE_TRY(FromProto(StartOf(request, results.options()))),
      .model = inputs.model(),
      .open_data_file = [&](const std::string& location) { return inputs.OpenData(location); },
      .create_file = [&](const std::string& name, int64_t /*size_bytes*/) { return publication->CreateForJob(name); },
      // Beside the output: the temporary folder is often memory, and too small for weights.
      .scratch =
          WHITTLE_TRY(publication ? publication->CreateScratch() : File::CreateScratch(fs::temp_directory_path())),
      .open_attachment = OpenAttachment,
      .digests = request.wants_digests ? Digests::kOfAll : Digests::kNone,
      .catalogue = &catalogue,
      .stop_token = request.stop_token};
  EventObserver observer([&](const v1::Event& event) {
    if (request.on_event) request.on_event(event);
  });
  Backends backends;
  const Summary summary = WHITTLE_TRY(RunJob(job, backends, observer));
  WHITTLE_TRY(CheckNotCancelled(request.stop_token));
  if (publication) WHITTLE_TRY(publication->Commit());
  return results.Finish(ToProto(summary));
}

}  // namespace whittle::client
