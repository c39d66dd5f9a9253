#include "client/files/neighbours.h"

#include <absl/strings/match.h>

#include <algorithm>

namespace whittle::client {
namespace {

bool IsPadding(const File& file, int64_t start, int64_t end) {
  // Windows maps files in units of this size, so no writer aligns to more.
  constexpr int64_t kMaxAlignment = 64 << 10;
  if (start >= end) return true;
  return end - start < kMaxAlignment &&
         file.Read(start, end - start).value_or("?").find_first_not_of('\0') == std::string::npos;
}

bool HasModelName(const fs::path& file) { return absl::StrContainsIgnoreCase(file.filename().string(), ".onnx"); }

}  // namespace

bool HoldsOnly(const File& file, std::vector<DataRange> ranges) {
  std::ranges::sort(ranges, {}, &DataRange::offset);
  int64_t covered = 0;
  for (const DataRange& range : ranges) {
    if (range.length > file.size() - range.offset || !IsPadding(file, covered, range.offset)) return false;
    covered = std::max(covered, range.offset + range.length);
  }
  return covered == file.size() || (!ranges.empty() && IsPadding(file, covered, file.size()));
}

std::optional<fs::path> Neighbours::FindUser(const fs::path& file, const fs::path& except) {
  const fs::path own_folder = file.parent_path();
  Refresh(own_folder, /*is_thorough=*/true);
  if (!except.empty()) Refresh(except.parent_path(), /*is_thorough=*/true);
  for (fs::path folder = own_folder; folder.has_relative_path();) Refresh(folder = folder.parent_path(), false);

  const auto is_other = [&](const fs::path& model) {
    const auto alias = target_of_alias_.find(model);
    return model != except && (alias == target_of_alias_.end() || alias->second != except);
  };
  if (const auto users = models_of_file_.find(Resolved(file)); users != models_of_file_.end()) {
    if (const auto user = std::ranges::find_if(users->second, is_other); user != users->second.end()) return *user;
  }
  const std::set<fs::path>& unreadable = surveys_[own_folder].unreadable;
  const auto suspect = std::ranges::find_if(unreadable, is_other);
  return suspect != unreadable.end() && IsTaken(file) ? std::optional(*suspect) : std::nullopt;
}

void Neighbours::BeginChanges(const fs::path& folder) {
  checked_.clear();
  DropIfStale(folder);
}

void Neighbours::NoteReplaced(const fs::path& file) {
  std::vector changed = {file};
  for (const auto& [alias, target] : target_of_alias_) {
    if (target == file) changed.push_back(alias);
  }
  for (const fs::path& model : changed) {
    const auto survey = surveys_.find(model.parent_path());
    if (survey == surveys_.end()) continue;
    Forget(model);
    survey->second.unreadable.erase(model);
    Learn(model, survey->second);
  }
}

void Neighbours::EndChanges(const fs::path& folder) {
  for (const fs::path& checked : checked_) {
    const auto survey = surveys_.find(checked);
    if (survey != surveys_.end() && IsUnder(checked, folder)) survey->second.stamp = StampOf(checked);
  }
}

void Neighbours::Refresh(const fs::path& folder, bool is_thorough) {
  DropIfStale(folder);
  const auto known = surveys_.find(folder);
  if (known != surveys_.end() && (known->second.is_thorough || !is_thorough)) return;
  Drop(folder);
  Survey& survey = surveys_[folder] = {.stamp = StampOf(folder), .is_thorough = is_thorough};
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (is_thorough || HasModelName(*entry)) Learn(*entry, survey);
  }
  if (error && IsTaken(folder)) survey.unreadable.insert(folder);
}

// A file that is overwritten leaves its folder's stamp as it is, so a few are simply read again.
void Neighbours::DropIfStale(const fs::path& folder) {
  constexpr size_t kFewEntries = 16;
  if (!checked_.insert(folder).second) return;
  const auto survey = surveys_.find(folder);
  if (survey == surveys_.end()) return;
  const bool is_small = survey->second.is_thorough && survey->second.entries <= kFewEntries;
  if (!is_small && survey->second.stamp == StampOf(folder)) return;
  // Its models must go on counting.
  const bool is_thorough = survey->second.is_thorough;
  Drop(folder);
  Refresh(folder, is_thorough);
}

void Neighbours::Drop(const fs::path& folder) {
  const auto survey = surveys_.extract(folder);
  if (!survey) return;
  for (const fs::path& model : survey.mapped().models) Forget(model);
}

void Neighbours::Learn(const fs::path& entry, Survey& survey) {
  ++survey.entries;
  std::error_code ignored;
  if (!fs::is_regular_file(entry, ignored)) return;
  const Result<std::vector<DataRange>> ranges =
      File::OpenForReading(entry, "").and_then([&](const std::shared_ptr<const File>& file) {
        return HasModelName(entry) || StartsLikeModel(*file) ? ListDataRanges(file) : std::vector<DataRange>();
      });
  if (!ranges && IsModelFile(entry)) survey.unreadable.insert(entry);
  if (!ranges || ranges->empty()) return;
  // A link to a model beside it will lead to that model's replacement, so the two are one.
  const fs::path target = Resolved(entry);
  const fs::path& model = target.parent_path() == entry.parent_path() ? target : entry;
  survey.models.insert(model);
  std::set<std::string> locations;
  for (const DataRange& range : *ranges) locations.insert(range.location);
  const auto is_shared = [&](const std::string& location) {
    const fs::path own = entry.parent_path() / location;
    return !IsTaken(own) || Resolved(own) == Resolved(target.parent_path() / location);
  };
  if (model != target && std::ranges::all_of(locations, is_shared)) target_of_alias_[model] = target;
  for (const fs::path& folder : std::set{entry.parent_path(), target.parent_path()}) {
    for (const std::string& location : locations) {
      const fs::path file = Resolved(folder / location);
      files_of_model_[model].insert(file);
      models_of_file_[file].insert(model);
    }
  }
}

void Neighbours::Forget(const fs::path& model) {
  target_of_alias_.erase(model);
  const auto files = files_of_model_.extract(model);
  if (!files) return;
  for (const fs::path& file : files.mapped()) models_of_file_[file].erase(model);
}

}  // namespace whittle::client
