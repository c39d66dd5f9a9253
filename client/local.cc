#include "client/client.h"
#include "client/files/result_files.h"
#include "core/pipeline/job.h"
#include "proto/convert.h"

namespace whittle::client {

Result<v1::Summary> OptimizeLocally(const Request& request) {
  InputFiles inputs = WHITTLE_TRY(InputFiles::Open(request.input));
  const ResultFiles results = WHITTLE_TRY(ResultFiles::Plan(request, inputs));
  const std::unique_ptr<Publication> publication = WHITTLE_TRY(results.Begin());
  const Job job{
      .options = WHITTLE_TRY(FromProto(results.options())),
      .model = inputs.model(),
      .open_data_file = [&](const std::string& location) { return inputs.OpenData(location); },
      .create_file = [&](const std::string& name, int64_t /*size_bytes*/) { return publication->CreateForJob(name); },
      // Beside the output: the temporary folder is often memory, and too small for weights.
      .scratch =
          WHITTLE_TRY(publication ? publication->CreateScratch() : File::CreateScratch(fs::temp_directory_path())),
      .sample = WHITTLE_TRY(OpenArrays(request.sample)),
      .open_bound_file = OpenArrays,
      .digests = request.wants_digests ? Digests::kOfAll : Digests::kNone};
  EventObserver observer([&](const v1::Event& event) {
    if (request.on_event) request.on_event(event);
  });
  Backends backends;
  const Summary summary = WHITTLE_TRY(RunJob(job, backends, observer));
  if (publication) WHITTLE_TRY(publication->Commit());
  return results.Finish(ToProto(summary));
}

}  // namespace whittle::client
