#include "client/files/data_names.h"

#include <fmt/format.h>

#include <set>

#include "client/files/site.h"
#include "core/base/text.h"
#include "core/job/job.h"

namespace whittle::client {
namespace {

// Only then is the output's folder worth reading. The commit checks again in any case.
bool MayHaveData(const DataNamesRequest& asked) {
  constexpr uintmax_t kNearProtobufLimit = uintmax_t{1} << 30;
  const v1::Options& options = asked.request.options;
  if (options.dry_run() || options.weights() == v1::WEIGHTS_INLINE) return false;
  std::error_code ignored;
  return options.weights() == v1::WEIGHTS_EXTERNAL || !asked.input_ranges.empty() ||
         fs::file_size(asked.request.input, ignored) > kNearProtobufLimit;
}

class Chooser {
 public:
  Chooser(const DataNamesRequest& asked, const Site& site, DataNames names)
      : asked_(asked), site_(site), names_(std::move(names)) {}

  Result<DataNames> Choose() && {
    const bool keeps_names = names_.options.weights() == v1::WEIGHTS_SAME && !asked_.input_ranges.empty();
    if (keeps_names && WHITTLE_TRY(CanKeepNames())) return std::move(names_);
    if (keeps_names) names_.options.set_weights(v1::WEIGHTS_EXTERNAL);
    const std::string due = names_.options.data_file_name();
    const std::string obstacle = IsSafeDataFileName(due) ? FindObstacle(due) : "";
    if (obstacle.empty()) return std::move(names_);
    if (!asked_.request.options.data_file_name().empty()) return Refuse(due, obstacle + "; give another name");
    if (names_.renaming.empty()) names_.renaming = Quoted(due) + ": " + obstacle;
    for (int number = 2; !FindObstacle(names_.options.data_file_name()).empty(); ++number)
      names_.options.set_data_file_name(due + std::to_string(number));
    return std::move(names_);
  }

 private:
  std::string FindObstacle(const std::string& name) const {
    const std::string claim = asked_.find_claim ? asked_.find_claim(name) : "";
    return claim.empty() ? site_.FindObstacle(name) : claim;
  }

  std::unexpected<Error> Refuse(const std::string& name, const std::string& fault) const {
    return CannotWrite(asked_.request.output.parent_path() / name, fault);
  }

  Result<bool> CanKeepNames() {
    std::set<std::string> names;
    for (const DataRange& range : asked_.input_ranges) names.insert(CanonicalLocation(range.location));
    for (const std::string& name : names) {
      // The job says best what is wrong with such a name.
      if (!IsSafeDataFileName(name) && !asked_.may_give_way) return true;
      const std::string obstacle = IsSafeDataFileName(name) ? FindObstacle(name) : "no result can have that name";
      if (obstacle.empty()) continue;
      if (!asked_.may_give_way)
        return Refuse(name, obstacle + "; write to a folder of its own, or use --weights external");
      names_.renaming = Quoted(name) + ": " + obstacle;
      return false;
    }
    return true;
  }

  const DataNamesRequest& asked_;
  const Site& site_;
  DataNames names_;
};

}  // namespace

Result<DataNames> ChooseDataNames(Publisher& publisher, const DataNamesRequest& asked) {
  const Request& request = asked.request;
  DataNames names{.options = request.options};
  if (names.options.data_file_name().empty()) names.options.set_data_file_name(asked.due_name);
  if (names.options.data_file_name().empty() && !request.output.empty())
    names.options.set_data_file_name(request.output.filename().string() + ".data");
  if (!MayHaveData(asked)) return names;
  const fs::path entry = EntryOf(request.output);
  const auto lock = WHITTLE_TRY(publisher.LockFolder(entry.parent_path()));
  const Site site(*lock, entry);
  return Chooser(asked, site, std::move(names)).Choose();
}

void WarnOfRenaming(const DataNames& names, v1::Summary& summary) {
  if (names.renaming.empty() || summary.has_failure() || summary.output().files_size() < 2) return;
  v1::Warning& warning = *summary.add_warnings();
  warning.set_code("DATA_FILE_RENAMED");
  warning.set_message(
      fmt::format("the weights are in {}, and not in {}", Quoted(names.options.data_file_name()), names.renaming));
}

}  // namespace whittle::client
