#include "client/files/publication.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "core/api/options.h"
#include "core/base/text.h"

namespace whittle::client {

bool HaveSameBytes(const File& file, const fs::path& other) {
  constexpr int64_t kBlockBytes = int64_t{1} << 20;
  const auto second = File::OpenForReading(other, "");
  if (!second || (*second)->size() != file.size()) return false;
  for (int64_t offset = 0; offset < file.size(); offset += kBlockBytes) {
    const int64_t length = std::min(kBlockBytes, file.size() - offset);
    const auto block = file.Read(offset, length);
    const auto counterpart = (*second)->Read(offset, length);
    if (!block || !counterpart || *block != *counterpart) return false;
  }
  return true;
}

Publication::Publication(Publisher& publisher, Terms terms)
    : publisher_(publisher),
      terms_(std::move(terms)),
      entry_(EntryOf(terms_.destination)),
      folder_(entry_.parent_path()) {}

Result<std::unique_ptr<Publication>> Publication::Begin(Publisher& publisher, Terms terms) {
  WHITTLE_TRY(publisher.Check(terms.destination));
  // What the user has closed to others stays closed.
  if (const auto old = File::OpenForReading(terms.destination, "")) terms.access.KeepClosedLike(Access::Of(**old));
  std::unique_ptr<Publication> publication(new Publication(publisher, std::move(terms)));
  {
    const auto lock = WHITTLE_TRY(publisher.LockFolder(publication->folder_));
    publication->staging_ = WHITTLE_TRY(Staging::Create(publication->folder_));
  }
  publication->main_ = WHITTLE_TRY(publication->Stage(Staging::kMainFile, publication->terms_.destination));
  return publication;
}

Publication::~Publication() {
  if (!staging_) return;
  // It only spares the publisher from reading the folder again.
  const auto lock = publisher_.LockFolder(folder_);
  staging_.reset();
}

Result<std::shared_ptr<File>> Publication::Stage(const std::string& staged_name, const std::string& label) const {
  std::shared_ptr<File> file = WHITTLE_TRY(staging_->CreateFile(staged_name, label));
  WHITTLE_TRY(terms_.access.GrantTo(*file));
  return file;
}

Result<std::shared_ptr<File>> Publication::CreateForJob(const std::string& name) {
  return name == kResultModelName ? main_ : CreateData(name);
}

Result<std::shared_ptr<File>> Publication::CreateData(const std::string& name) {
  Data data{.name = name, .staged_name = std::to_string(data_.size())};
  data.file = WHITTLE_TRY(Stage(data.staged_name, terms_.destination.parent_path() / name));
  return data_.emplace_back(std::move(data)).file;
}

Result<> Publication::Flush(const File& file) const {
  return !terms_.is_in_place || fsync(file.descriptor()) == 0 ? Result<>() : FailFromErrno("write", file.label());
}

// Renames may reach the disk in any order. Some file systems cannot flush a folder.
Result<> Publication::FlushFolder(const fs::path& folder) const {
  if (!terms_.is_in_place) return {};
  const File opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0, folder);
  return fsync(opened.descriptor()) == 0 || errno != EIO ? Result<>() : FailFromErrno("write in", folder.string());
}

// A hard link would be quicker, but ONNX's own loader refuses a file while it has two names.
Result<std::string> Publication::CopyForInterimModel(const Data& data) const {
  std::string staged_name = "i" + data.staged_name;
  if (IsTaken(staging_->PathOf(staged_name))) return staged_name;
  const std::shared_ptr<File> copy = WHITTLE_TRY(Stage(staged_name, data.file->label()));
  WHITTLE_TRY(copy->AppendRange(*data.file, 0, data.file->size()));
  WHITTLE_TRY(Flush(*copy));
  return staged_name;
}

Result<> Publication::Commit() {
  WHITTLE_TRY(Flush(*main_));
  // The slow work comes before the lock, for which other runs wait.
  const auto is_taken = [&](const Data& data) { return IsTaken(folder_ / data.name); };
  const bool expects_interim_model = IsTaken(entry_) && std::ranges::any_of(data_, is_taken);
  for (const Data& data : data_) {
    WHITTLE_TRY(Flush(*data.file));
    if (expects_interim_model) WHITTLE_TRY(CopyForInterimModel(data));
  }
  const auto lock = WHITTLE_TRY(publisher_.LockFolder(folder_));
  if (!WHITTLE_TRY(CheckDestination(*lock))) return {};
  const Site site(*lock, entry_);
  std::vector<Step> steps = {WHITTLE_TRY(CheckData(site))};
  if (std::ranges::any_of(steps.front().data, [&](const Data& data) { return site.IsNamedByOldModel(data.name); }))
    steps.insert(steps.begin(), WHITTLE_TRY(StageInterimModel(steps.front())));

  const auto hold = Staging::HoldInterrupts();
  Result<> outcome = Record(steps, site);
  for (const Step& step : steps) outcome = outcome.and_then([&] { return Install(step, *lock); });
  staging_->Clear([&](const fs::path& file) { return lock->IsNeeded(file); });
  staging_.reset();
  return outcome;
}

Result<bool> Publication::CheckDestination(const Publisher::Lock& lock) const {
  if (terms_.yields && IsTaken(entry_)) return false;
  WHITTLE_TRY(publisher_.Check(terms_.destination));
  if (terms_.sources != nullptr) WHITTLE_TRY(terms_.sources->CheckUnwritten());
  if (terms_.is_in_place) WHITTLE_TRY(terms_.sources->CheckUnreplaced());
  // The name may be that of some model's data file.
  const auto user = IsModelFile(entry_) ? std::nullopt : lock.neighbours().FindUser(entry_, entry_);
  if (!user) return true;
  if (data_.empty() && HaveSameBytes(*main_, entry_)) return false;
  return CannotWrite(terms_.destination, "the model " + Quoted(user->lexically_relative(folder_).string()) +
                                             " may need it as it is; remove that model, or write somewhere else");
}

Result<Publication::Step> Publication::CheckData(const Site& site) const {
  Step step{.staged_name = Staging::kMainFile};
  for (const Data& data : data_) {
    if (const std::string obstacle = site.FindObstacle(data.name); obstacle.empty()) {
      step.data.push_back(data);
    } else if (folder_ / data.name == entry_ || !HaveSameBytes(*data.file, folder_ / data.name)) {
      return CannotWrite(data.file->label(), obstacle + "; write to a folder of its own");
    }
  }
  return step;
}

// No two renames are one step, so the new weights cannot take their names under the old graph. The new graph therefore
// comes first, with its data under other names.
Result<Publication::Step> Publication::StageInterimModel(const Step& final_step) const {
  Step step{.staged_name = Staging::kInterimFile};
  std::map<std::string, std::string> locations;
  for (const Data& data : final_step.data) {
    locations[data.name] = InterimLocation(data.name, staging_->id());
    step.data.emplace_back(locations[data.name], WHITTLE_TRY(CopyForInterimModel(data)));
  }
  const std::shared_ptr<File> model = WHITTLE_TRY(Stage(step.staged_name, main_->label()));
  WHITTLE_TRY(WriteRelocated(main_, locations, *model));
  WHITTLE_TRY(Flush(*model));
  return step;
}

Result<> Publication::Record(const std::vector<Step>& steps, const Site& site) const {
  std::vector<Staging::Entry> entries;
  for (const std::string& name : site.ListOldData())
    entries.push_back({Staging::Role::kOld, StampOf(folder_ / name), name});
  for (const Step& step : steps) {
    const Staging::Role role = &step == &steps.back() ? Staging::Role::kNew : Staging::Role::kInterim;
    for (const Data& data : step.data)
      entries.push_back({role, StampOf(staging_->PathOf(data.staged_name)), data.name});
  }
  return staging_->Record(entries);
}

// The model comes last, so that whoever sees it finds its data.
Result<> Publication::Install(const Step& step, const Publisher::Lock& lock) const {
  const auto move = [&](const std::string& staged_name, const fs::path& to) {
    return std::rename(staging_->PathOf(staged_name).c_str(), to.c_str()) == 0 ? Result<>()
                                                                               : FailFromErrno("write", to.string());
  };
  std::set<fs::path> changed_folders;
  for (const Data& data : step.data) {
    std::error_code ignored;
    if (data.name.contains('/')) fs::create_directories((folder_ / data.name).parent_path(), ignored);
    WHITTLE_TRY(move(data.staged_name, folder_ / data.name));
    changed_folders.insert((folder_ / data.name).parent_path());
  }
  for (const fs::path& folder : changed_folders) WHITTLE_TRY(FlushFolder(folder));
  WHITTLE_TRY(move(step.staged_name, entry_));
  lock.neighbours().NoteReplaced(entry_);
  return FlushFolder(folder_);
}

}  // namespace whittle::client
