#include "client/directory/contents.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "client/files/staging.h"
#include "core/base/cancellation.h"
#include "core/base/text.h"

namespace whittle::client {

Result<DirectoryContents> DirectoryContents::Read(const fs::path& root, bool enters_links,
                                                  const std::stop_token& stop_token) {
  DirectoryContents contents;
  WHITTLE_TRY(contents.List(root, enters_links, {}));
  WHITTLE_TRY(contents.FindData(stop_token));
  return contents;
}

Result<DirectoryContents> DirectoryContents::ReadModels(const fs::path& folder, bool enters_links,
                                                        const std::stop_token& stop_token) {
  // In one spelling, so that the paths of the listing and of the data files compare equal.
  DirectoryContents contents = WHITTLE_TRY(Read(Resolved(folder), enters_links, stop_token));
  if (!contents.models().empty()) return contents;
  return Fail(Reason::kFileMissing, "there is no .onnx file under " + Quoted(folder.string()) + "; check the path");
}

// `above` holds the folders on the way here, since a link to one of them would lead in a circle.
Result<> DirectoryContents::List(const fs::path& folder, bool enters_links, std::vector<fs::path> above) {
  const fs::path resolved = Resolved(folder);
  if (std::ranges::contains(above, resolved)) return {};
  above.push_back(resolved);
  folders_.push_back(folder);
  std::error_code error;
  const std::set<fs::path> entries(fs::directory_iterator(folder, error), {});
  errno = error.value();
  if (error) return FailFromErrno("read", folder.string());
  for (const fs::path& entry : entries) {
    if (!fs::is_directory(entry, error)) {
      // macOS keeps a file's attributes beside it, under its name with this prefix.
      const bool is_model = IsModelFile(entry) && !entry.filename().string().starts_with("._");
      (is_model ? models_ : others_).push_back(entry);
    } else if (!Staging::IsStagingName(entry.filename().string()) && (enters_links || !fs::is_symlink(entry, error))) {
      WHITTLE_TRY(List(entry, enters_links, above));
    }
  }
  return {};
}

Result<> DirectoryContents::FindData(const std::stop_token& stop_token) {
  std::map<fs::path, std::vector<DataRange>> used;
  // A copy of the model could not bring these along.
  std::set<fs::path> out_of_reach;
  for (const fs::path& file : std::views::join(std::array{std::span(models_), std::span(others_)})) {
    WHITTLE_TRY(CheckNotCancelled(stop_token));
    if (std::error_code ignored; !fs::is_regular_file(file, ignored)) continue;
    Result<InputFiles> inputs = InputFiles::Open(file);
    if (!inputs || (!IsModelFile(file) && !StartsLikeModel(*inputs->model()))) continue;
    for (const DataRange& range : ranges_[file] = inputs->OpenAllData()) {
      const fs::path data = DataPathOf(file, range.location);
      users_[data].insert(file);
      used[data].push_back(range);
      if (range.location.contains("..") || !inputs->OpenData(range.location)) out_of_reach.insert(data);
    }
  }
  for (auto& [data, ranges] : used) {
    if (out_of_reach.contains(data) || IsModelFile(data)) continue;
    // A link to the model alone leaves no file here to copy.
    const auto file = File::OpenForReading(data, "");
    if (!IsTaken(data) || (file && HoldsOnly(**file, std::move(ranges)))) only_data_.insert(data);
  }
  return {};
}

const std::vector<DataRange>& DirectoryContents::RangesOf(const fs::path& file) const {
  static const std::vector<DataRange> none;
  const auto found = ranges_.find(file);
  return found == ranges_.end() ? none : found->second;
}

std::string DirectoryContents::FindClaim(const fs::path& file, const fs::path& model) const {
  const auto users = users_.find(file);
  if (users == users_.end()) return IsTaken(file) ? "the input has another file of that name" : "";
  for (const fs::path& user : users->second) {
    if (user != model)
      return "another model uses it too, " + Quoted(user.lexically_relative(model.parent_path()).string());
  }
  return IsOnlyData(file) ? "" : "it holds more than the model's data";
}

void DirectoryContents::ProtectAll(Publisher& publisher) const {
  for (const fs::path& file : std::views::join(std::array{std::span(models_), std::span(others_)})) {
    publisher.Protect(file);
    for (const DataRange& range : RangesOf(file)) {
      if (!IsTaken(DataPathOf(file, range.location))) publisher.Protect(Resolved(file).parent_path() / range.location);
    }
  }
}

}  // namespace whittle::client
