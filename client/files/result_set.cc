#include "client/files/result_set.h"

#include <unistd.h>

#include <algorithm>

#include "client/files/naming.h"
#include "core/api/variants.h"
#include "core/base/text.h"
#include "core/job/job.h"
#include "rpc/convert.h"

namespace whittle::client {

Result<> CheckVariantsRequest(const Request& request) {
  if (request.options.variants().empty()) return {};
  if (request.is_in_place)
    return Fail(Reason::kOptionInvalid,
                "variants are new files, and replace no model; give -o FOLDER, and leave out --in-place");
  if (!request.options.data_file_name().empty() || !request.options.variant_data_file_names().empty())
    return Fail(Reason::kOptionInvalid, "the data files of variants are named after them; leave out the name");
  for (const std::string& name : request.options.variants()) {
    // It has the words for that.
    if (FindVariant(name) == nullptr) return CheckOptions(WHITTLE_TRY(FromProto(request.options)));
  }
  return {};
}

Result<std::unique_ptr<ResultSet>> ResultSet::Plan(const Request& request, InputFiles& inputs) {
  std::unique_ptr<ResultSet> set(new ResultSet(request));
  if (!request.options.variants().empty()) {
    WHITTLE_TRY(set->PlanVariants(inputs));
    return set;
  }
  set->options_ = set->results_.emplace("", WHITTLE_TRY(ResultFiles::Plan(request, inputs))).first->second.options();
  return set;
}

// Only an empty folder can go.
ResultSet::~ResultSet() {
  for (const fs::path& folder : new_folders_) rmdir(folder.c_str());
}

Result<> ResultSet::MakeFolder() {
  std::error_code error;
  const fs::path& folder = request_.output;
  if (IsTaken(folder) ? !fs::is_directory(folder, error) : IsModelFile(folder) || folder == "-")
    return CannotWrite(folder, "variants are several files; give a folder for them");
  for (fs::path each = Resolved(folder); !IsTaken(each); each = each.parent_path()) new_folders_.push_back(each);
  fs::create_directories(folder, error);
  errno = error.value();
  return error ? FailFromErrno("create the folder", folder.string()) : Result<>();
}

Result<> ResultSet::PlanVariants(InputFiles& inputs) {
  WHITTLE_TRY(CheckVariantsRequest(request_));
  if (!options_.dry_run()) WHITTLE_TRY(MakeFolder());
  const auto publisher = request_.publisher ? request_.publisher : std::make_shared<Publisher>(request_.stop_token);
  const std::string stem = (IsModelFile(request_.input) ? request_.input.stem() : request_.input.filename()).string();
  for (const std::string& name : request_.options.variants()) {
    const Variant& variant = *FindVariant(name);
    Request& own = variant_requests_.emplace_back(request_);
    own.output = request_.output / variant.FileName(stem);
    own.publisher = publisher;
    const ResultFiles& files =
        results_.emplace(name, WHITTLE_TRY(ResultFiles::Plan(own, inputs, variant.DataFileName(stem)))).first->second;
    options_.add_variant_data_file_names(files.options().data_file_name());
  }
  return {};
}

Result<ResultSet::Staged> ResultSet::Begin() const {
  Staged staged;
  for (const auto& [variant, files] : results_) staged.publications_.emplace(variant, WHITTLE_TRY(files.Begin()));
  return staged;
}

v1::Summary ResultSet::Finish(v1::Summary summary) const {
  if (results_.contains("")) return results_.at("").Finish(std::move(summary));
  for (v1::Summary& variant : *summary.mutable_variants()) variant = results_.at(variant.variant()).Finish(variant);
  return Finished(std::move(summary), request_);
}

Result<std::shared_ptr<File>> ResultSet::Staged::CreateScratch() const {
  const Publication* first = publications_.begin()->second.get();
  return first != nullptr ? first->CreateScratch() : File::CreateScratch(fs::temp_directory_path());
}

Result<> ResultSet::Staged::Commit(v1::Summary& summary) const {
  if (summary.variants().empty()) return Of("") == nullptr ? Result<>() : Of("")->Commit();
  for (v1::Summary& variant : *summary.mutable_variants()) {
    Publication* publication = variant.has_failure() ? nullptr : Of(variant.variant());
    const Result<> committed = publication == nullptr ? Result<>() : publication->Commit();
    if (!committed) *variant.mutable_failure() = ToProto(committed.error());
  }
  if (!std::ranges::all_of(summary.variants(), &v1::Summary::has_failure)) return {};
  return std::unexpected(FromProto(summary.variants(0).failure()));
}

}  // namespace whittle::client
