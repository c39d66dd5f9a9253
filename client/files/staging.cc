#include "client/files/staging.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <set>

namespace whittle::client {
namespace {

using Role = Staging::Role;

constexpr std::string_view kPrefix = ".whittle-";
constexpr size_t kIdDigits = 16;
constexpr const char* kJournal = "journal";

struct Registry {
  std::recursive_mutex mutex;
  std::set<fs::path> folders;
};

Registry& TheRegistry() {
  static Registry& registry = *new Registry;  // The thread that handles signals may outlive main.
  return registry;
}

void RemoveAll(const fs::path& folder) {
  // Without the staged files, the journal would tell another story.
  if (unlink((folder / kJournal).c_str()) != 0 && errno != ENOENT) return;
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

std::vector<Staging::Entry> ReadJournal(const File& journal) {
  const std::string text = journal.Read(0, journal.size()).value_or("");
  std::vector<Staging::Entry> entries;
  for (const std::string_view record : absl::StrSplit(text, absl::ByChar('\0'))) {
    const std::vector<std::string> parts = absl::StrSplit(record, absl::MaxSplits(' ', 2));
    if (parts.size() == 3 && parts[0].size() == 1)
      entries.push_back({static_cast<Role>(parts[0][0]), parts[1], parts[2]});
  }
  return entries;
}

// The model that has the destination's name now.
Role RoleInPlace(const fs::path& staging, const std::vector<Staging::Entry>& entries) {
  if (!IsTaken(staging / Staging::kMainFile)) return Role::kNew;
  const bool has_interim = std::ranges::contains(entries, Role::kInterim, &Staging::Entry::role);
  return has_interim && !IsTaken(staging / Staging::kInterimFile) ? Role::kInterim : Role::kOld;
}

// False if a later try may succeed.
bool Unlink(const fs::path& file) {
  return unlink(file.c_str()) == 0 || errno == ENOENT || errno == EACCES || errno == EPERM || errno == EROFS;
}

// False if the journal stays, for the next run.
bool ClearByJournal(const fs::path& staging, const File& journal, const Staging::IsNeeded& is_needed) {
  const fs::path folder = staging.parent_path();
  const std::vector<Staging::Entry> entries = ReadJournal(journal);
  const Role in_place = RoleInPlace(staging, entries);
  bool is_done = true;
  for (const auto& [role, stamp, name] : entries) {
    const fs::path file = folder / name;
    if (role == in_place || !LeadsStraightDown(folder, name)) continue;
    if (StampOf(file) == stamp && !is_needed(file)) is_done &= Unlink(file);
    for (fs::path way = file.parent_path(); way != folder && rmdir(way.c_str()) == 0;) way = way.parent_path();
  }
  if (is_done) RemoveAll(staging);
  return is_done;
}

}  // namespace

bool Staging::IsStagingName(std::string_view name) {
  return name.size() == kPrefix.size() + kIdDigits && name.starts_with(kPrefix) &&
         name.find_first_not_of("0123456789abcdef", kPrefix.size()) == std::string_view::npos;
}

Result<std::unique_ptr<Staging>> Staging::Create(const fs::path& folder) {
  std::random_device random;
  const fs::path path = folder / fmt::format("{}{:08x}{:08x}", kPrefix, random(), random());
  const auto hold = HoldInterrupts();
  if (mkdir(path.c_str(), S_IRWXU) != 0) return FailFromErrno("write in", folder.string());
  std::unique_ptr<Staging> staging(new Staging(path));
  staging->journal_ = WHITTLE_TRY(staging->CreateFile(kJournal, folder));
  flock(staging->journal_->descriptor(), LOCK_EX);
  return staging;
}

void Staging::ClearAbandoned(const fs::path& folder, const IsNeeded& is_needed) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    std::error_code ignored;
    if (IsStagingName(entry->path().filename().string()) && fs::is_directory(entry->symlink_status(ignored)))
      found.push_back(*entry);
  }
  for (const fs::path& staging : found) {
    const int descriptor = open((staging / kJournal).c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) {
      if (errno == ENOENT) RemoveAll(staging);
      continue;
    }
    const File journal(descriptor, std::max<off_t>(lseek(descriptor, 0, SEEK_END), 0), kJournal);
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) ClearByJournal(staging, journal, is_needed);
  }
}

void Staging::AbandonAll() {
  TheRegistry().mutex.lock();
  for (const fs::path& folder : TheRegistry().folders) RemoveAll(folder);
}

std::unique_lock<std::recursive_mutex> Staging::HoldInterrupts() { return std::unique_lock(TheRegistry().mutex); }

Staging::Staging(fs::path path) : path_(std::move(path)) { TheRegistry().folders.insert(path_); }

Staging::~Staging() {
  const auto hold = HoldInterrupts();
  // NFS keeps an open file under another name, and with it the folder.
  journal_.reset();
  if (!is_left_for_next_run_) RemoveAll(path_);
  TheRegistry().folders.erase(path_);
}

std::string Staging::id() const { return path_.filename().string().substr(kPrefix.size()); }

Result<std::shared_ptr<File>> Staging::CreateFile(const std::string& name, std::string label) const {
  const auto hold = HoldInterrupts();
  return File::Create(PathOf(name), std::move(label));
}

Result<std::shared_ptr<File>> Staging::CreateScratch() const {
  const auto hold = HoldInterrupts();
  return File::CreateScratch(path_);
}

Result<> Staging::Record(const std::vector<Entry>& entries) {
  std::string text;
  for (const auto& [role, stamp, name] : entries)
    text += fmt::format("{} {} {}{}", static_cast<char>(role), stamp, name, '\0');
  return journal_->Append(text);
}

void Staging::Clear(const IsNeeded& is_needed) { is_left_for_next_run_ = !ClearByJournal(path_, *journal_, is_needed); }

}  // namespace whittle::client
