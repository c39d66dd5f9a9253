#include "core/job/stages.h"

#include <map>

#include "core/base/text.h"
#include "core/interface/bind.h"
#include "core/interface/cut.h"
#include "core/interface/last_token.h"
#include "core/pipeline/optimize.h"

namespace whittle {

Result<> SetInterface(Model& model, const Job& job) {
  if (Cuts(job.options)) {
    const ImportedModel analysed = WHITTLE_TRY(ImportModel(job.model, job.open_data_file));
    WHITTLE_TRY(InferTypes(*analysed.model, job.scratch, job.stop_token));
    WHITTLE_TRY(Cut(model, *analysed.model, job.options));
  }
  if (job.options.keeps_last_token) WHITTLE_TRY(KeepLastToken(model));
  return Bind(model, job.options.bindings, job.open_attachment);
}

Result<ImportedModel> ImportCut(const Job& job) {
  ImportedModel imported = WHITTLE_TRY(ImportModel(job.model, job.open_data_file));
  WHITTLE_TRY(SetInterface(*imported.model, job));
  return imported;
}

Result<NamedFiles> WriteFiles(const EncodedModel& encoded, const decltype(Job::create_file)& create,
                              const std::stop_token& stop_token) {
  // All are created first, so that a name that cannot be used fails before gigabytes are copied.
  std::vector<std::shared_ptr<File>> files;
  for (const EncodedFile& each : encoded.files) files.push_back(WHITTLE_TRY(create(each.name, each.contents.size())));
  NamedFiles written;
  for (size_t i = 0; i < files.size(); ++i) {
    files[i]->Reserve(encoded.files[i].contents.size());
    WHITTLE_TRY(encoded.files[i].contents.WriteTo(*files[i], stop_token));
    written.emplace_back(encoded.files[i].name, files[i]);
  }
  return written;
}

Result<NamedFiles> WriteToScratch(const EncodedModel& encoded, const Job& job) {
  File& scratch = *job.scratch;
  const auto create = [&](const std::string& name, int64_t size) -> Result<std::shared_ptr<File>> {
    auto part = std::make_shared<File>(scratch, scratch.size(), 0, name);
    WHITTLE_TRY(scratch.Truncate(scratch.size() + size));
    return part;
  };
  return WriteFiles(encoded, create, job.stop_token);
}

Result<EncodedModel> EncodeForRuntime(const Model& model) {
  return EncodeModel(model, {.weights = Weights::kExternal, .data_file_name = "weights"});
}

runtime::ModelFiles AsModelFiles(const NamedFiles& files) {
  const auto open =
      [by_name = std::map(std::from_range, files)](const std::string& location) -> Result<std::shared_ptr<const File>> {
    if (const auto found = by_name.find(location); found != by_name.end()) return found->second;
    return Fail(Reason::kInvariantBroken,
                "the result refers to " + Quoted(location) + ", which it lacks; please report it");
  };
  return {.model = files.front().second, .open_data_file = open};
}

}  // namespace whittle
