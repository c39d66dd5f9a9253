#include "client/files/site.h"

#include <algorithm>

#include "client/files/staging.h"
#include "core/base/text.h"

namespace whittle::client {

Site::Site(const Publisher::Lock& lock, fs::path model)
    : lock_(lock), model_(std::move(model)), folder_(model_.parent_path()) {
  const auto file = File::OpenForReading(model_, "");
  if (!file || (!IsModelFile(model_) && !StartsLikeModel(**file))) return;
  std::map<std::string, std::vector<DataRange>> by_location;
  for (const DataRange& range : ListDataRanges(*file).value_or(std::vector<DataRange>()))
    by_location[range.location].push_back(range);
  for (const auto& [location, ranges] : by_location) {
    old_names_.insert(fs::path(location).lexically_normal());
    old_ranges_[Resolved(folder_ / location)].append_range(ranges);
  }
}

std::string Site::FindObstacle(const std::string& name) const {
  const fs::path path = folder_ / name;
  if (!LeadsStraightDown(folder_, name) || Staging::IsStagingName(fs::path(name).begin()->string()))
    return "the way to it leads through a link or a file";
  if (path == model_) return "the model itself has that name";
  if (lock_.IsInput(path)) return "it is a file of the input";
  if (const std::optional<fs::path> user = lock_.neighbours().FindUser(path, model_))
    return "another model may need it, " + Quoted(user->lexically_relative(folder_).string());
  if (!IsTaken(path)) return "";
  const auto file = File::OpenForReading(path, "");
  const auto old = old_ranges_.find(Resolved(path));
  if (file && HoldsOnly(**file, old == old_ranges_.end() ? std::vector<DataRange>() : old->second)) return "";
  return old == old_ranges_.end() ? "another model may need the file that is there (delete it if none does)"
                                  : "it holds more than the old model's data";
}

bool Site::IsNamedByOldModel(const std::string& name) const { return old_ranges_.contains(Resolved(folder_ / name)); }

std::vector<std::string> Site::ListOldData() const {
  std::vector<std::string> names;
  std::ranges::copy_if(old_names_, std::back_inserter(names),
                       [&](const std::string& name) { return IsTaken(folder_ / name) && FindObstacle(name).empty(); });
  return names;
}

}  // namespace whittle::client
