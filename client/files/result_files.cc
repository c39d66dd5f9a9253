#include "client/files/result_files.h"

#include <sys/stat.h>

#include "client/files/naming.h"
#include "core/base/text.h"
#include "rpc/attachments.h"

namespace whittle::client {
namespace {

// All files of a result have one owner.
Result<> CheckNobodyIsShutOut(const InputFiles& inputs, uid_t owner) {
  for (const std::shared_ptr<const File>& file : inputs.files()) {
    struct stat status{};
    if (fstat(file->descriptor(), &status) == 0 && (status.st_uid == owner || (status.st_mode & S_IROTH) != 0))
      continue;
    return Fail(Reason::kOptionInvalid,
                "cannot replace " + Quoted(file->label()) +
                    " and keep its owner; give the model's files one owner, or write the result somewhere else");
  }
  return {};
}

// Weights move between a model's files, so each file of the result is as closed as the most closed of them.
Result<Publication::Terms> TermsFor(const Request& request, const InputFiles& inputs) {
  Publication::Terms terms{.destination = request.output, .sources = &inputs};
  for (const std::shared_ptr<const File>& file : inputs.files()) terms.access.Narrow(Access::Of(*file));
  for (const v1::Binding& binding : request.options.binds()) {
    if (const auto array = OpenAttachment(binding.file()).value_or(nullptr)) terms.access.Narrow(Access::Of(*array));
  }
  struct stat old{};
  if (request.is_in_place && IdOf(request.input) == IdOf(request.output) && lstat(request.output.c_str(), &old) == 0) {
    WHITTLE_TRY(CheckNobodyIsShutOut(inputs, old.st_uid));
    terms.is_in_place = true;
    terms.access.KeepOwner(old.st_uid);
  } else {
    terms.access.DropExecution();
  }
  return terms;
}

}  // namespace

v1::UploadStart StartOf(const Request& request, const v1::Options& options) {
  v1::UploadStart start;
  *start.mutable_options() = options;
  start.set_sample_file(request.sample);
  return start;
}

std::vector<std::string> AttachmentsOf(const Request& request) {
  return whittle::AttachmentsOf(StartOf(request, request.options));
}

ResultFiles::ResultFiles(const Request& request)
    : request_(request),
      publisher_(request.publisher ? request.publisher : std::make_shared<Publisher>(request.stop_token)) {}

Result<ResultFiles> ResultFiles::Plan(const Request& request, InputFiles& inputs, const std::string& due_data_name) {
  ResultFiles results(request);
  Publisher& publisher = *results.publisher_;
  std::vector<DataRange> ranges;
  if (!request.options.dry_run()) {
    ranges = inputs.OpenAllData();
    for (const std::string& path : AttachmentsOf(request)) publisher.Protect(path);
    for (const std::shared_ptr<const File>& file : inputs.files()) {
      if (!request.is_in_place) publisher.Protect(*file);
    }
    WHITTLE_TRY(publisher.Check(request.output));
    results.terms_ = WHITTLE_TRY(TermsFor(request, inputs));
  }
  results.names_ = WHITTLE_TRY(ChooseDataNames(
      publisher,
      {.request = request, .input_ranges = ranges, .due_name = due_data_name, .may_give_way = request.is_in_place}));
  return results;
}

Result<std::unique_ptr<Publication>> ResultFiles::Begin() const {
  if (request_.options.dry_run()) return nullptr;
  return Publication::Begin(*publisher_, terms_);
}

v1::Summary ResultFiles::Finish(v1::Summary summary) const {
  WarnOfRenaming(names_, summary);
  return Finished(std::move(summary), request_);
}

}  // namespace whittle::client
