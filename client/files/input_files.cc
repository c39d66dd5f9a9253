#include "client/files/input_files.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <ranges>

#include "core/base/text.h"

namespace whittle::client {
namespace {

// Through this, the kernel names and opens the very file that a descriptor has.
fs::path LinkTo(const File& file) { return fmt::format("/proc/self/fd/{}", file.descriptor()); }

fs::path WhereIs(const File& file) {
  std::error_code ignored;
  return fs::read_symlink(LinkTo(file), ignored);
}

// A snapshot in a Hugging Face cache has links to its repository's blobs, which may link on to those of the whole
// cache.
bool IsBlobOfCache(const fs::path& place, const fs::path& model_folder) {
  for (fs::path folder = model_folder; folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path repository = folder.parent_path();
    if (folder.filename() == "snapshots" && repository.filename().string().contains("s--"))
      return IsUnder(place, repository / "blobs") || IsUnder(place, repository.parent_path() / "blobs");
  }
  return false;
}

std::unexpected<Error> ChangedMeanwhile(const File& file) {
  return Fail(Reason::kIoError, Quoted(file.label()) + " was replaced while it was being read; try again");
}

}  // namespace

Result<std::shared_ptr<const File>> OpenAttachment(const fs::path& path) {
  return File::OpenForReading(path, path).transform_error([](Error error) {
    return Error{Reason::kOptionInvalid, std::move(error.message)};
  });
}

Result<InputFiles> InputFiles::Open(const fs::path& model) {
  std::error_code ignored;
  if (fs::status(model, ignored).type() == fs::file_type::not_found)
    return Fail(Reason::kFileMissing, Quoted(model.string()) + " does not exist; check the path");
  InputFiles files;
  files.model_ = WHITTLE_TRY(File::OpenForReading(model, model));
  files.path_ = EntryOf(model);
  files.resolved_folder_ = WhereIs(*files.model_).parent_path();
  return files;
}

Result<std::shared_ptr<const File>> InputFiles::Find(const std::string& location) const {
  const auto refuse = [&](Reason reason, std::string_view fault) {
    return Fail(reason, fmt::format("the model's data file {} {}", Quoted(location), fault));
  };
  if (location.starts_with('/'))
    return refuse(Reason::kModelInvalid, "has an absolute path; save the model again, with a location relative to it");
  // O_PATH opens nothing yet, so it sets off no device. A link to the model alone leaves its data beside the link's
  // target.
  const fs::path folder = path_.parent_path();
  int descriptor = open((folder / location).c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0 && errno == ENOENT) descriptor = open((resolved_folder_ / location).c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0) {
    const bool is_missing = errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG;
    return is_missing ? refuse(Reason::kFileMissing, "is missing; put it beside the model")
                      : FailFromErrno("open", location);
  }
  const File found(descriptor, 0, location);
  if (const fs::path place = WhereIs(found);
      !IsUnder(place, folder) && !IsUnder(place, resolved_folder_) && !IsBlobOfCache(place, folder))
    return refuse(Reason::kModelInvalid, "lies outside the model's folder; save the model with its data beside it");
  return File::OpenForReading(LinkTo(found), location);
}

Result<std::shared_ptr<const File>> InputFiles::OpenData(const std::string& location) {
  if (const auto known = data_.find(location); known != data_.end()) return known->second;
  Result<std::shared_ptr<const File>> file = Find(location);
  // A model is replaced before its data files are. So while it is still there, what was opened is its own.
  if (!model_->IsAt(path_)) return ChangedMeanwhile(*model_);
  return data_[location] = WHITTLE_TRY(std::move(file));
}

std::vector<DataRange> InputFiles::OpenAllData() {
  std::vector<DataRange> ranges = ListDataRanges(model_).value_or(std::vector<DataRange>());
  for (const DataRange& range : ranges) std::ignore = OpenData(range.location);
  return ranges;
}

Result<ImportedModel> InputFiles::Import() {
  return ImportModel(model_, [&](const std::string& location) { return OpenData(location); });
}

Result<> InputFiles::CheckUnwritten() const {
  for (const std::shared_ptr<const File>& file : files()) {
    if (file->HasChanged()) return ChangedMeanwhile(*file);
  }
  return {};
}

Result<> InputFiles::CheckUnreplaced() const {
  if (!model_->IsAt(path_)) return ChangedMeanwhile(*model_);
  for (const auto& [location, file] : data_) {
    const auto current = Find(location);
    if (!current || !file->IsAt(LinkTo(**current))) return ChangedMeanwhile(*file);
  }
  return {};
}

std::vector<std::shared_ptr<const File>> InputFiles::files() const {
  std::vector<std::shared_ptr<const File>> all = {model_};
  all.append_range(std::views::values(data_));
  return all;
}

}  // namespace whittle::client
