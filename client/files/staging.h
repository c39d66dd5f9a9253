#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "client/files/paths.h"
#include "core/base/error.h"
#include "core/base/file.h"

namespace whittle::client {

// A hidden folder beside a destination, where files wait until they are whole. Its journal lists the files outside it
// that will be left over if its process stops at any step, and is locked while that process lives. The Python client
// keeps the same format, which docs/files.md describes.
class Staging {
 public:
  // The staged files that take the destination's name, in turn.
  static constexpr const char* kInterimFile = "interim";
  static constexpr const char* kMainFile = "main";

  // Which model a data file belongs to.
  enum class Role : char { kOld = 'o', kInterim = 'i', kNew = 'n' };

  struct Entry {
    Role role = Role::kNew;
    std::string stamp;
    std::string name;  // Relative to the destination's folder.
  };

  using IsNeeded = std::function<bool(const fs::path& file)>;

  static bool IsStagingName(std::string_view name);

  // This and ClearAbandoned need the folder's lock.
  static Result<std::unique_ptr<Staging>> Create(const fs::path& folder);
  // Clears up after the processes that died in a folder.
  static void ClearAbandoned(const fs::path& folder, const IsNeeded& is_needed);

  // For a process that is being interrupted: removes every staging folder, and blocks any thread that would touch one
  // again. It waits for those that HoldInterrupts.
  static void AbandonAll();
  static std::unique_lock<std::recursive_mutex> HoldInterrupts();

  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  std::string id() const;
  fs::path PathOf(const std::string& name) const { return path_ / name; }
  Result<std::shared_ptr<File>> CreateFile(const std::string& name, std::string label) const;
  Result<std::shared_ptr<File>> CreateScratch() const;

  // Before the first change outside.
  Result<> Record(const std::vector<Entry>& entries);
  // Removes what the journal shows to be left over, and then the staging folder.
  void Clear(const IsNeeded& is_needed);

 private:
  explicit Staging(fs::path path);

  fs::path path_;
  std::shared_ptr<File> journal_;
  bool is_left_for_next_run_ = false;
};

}  // namespace whittle::client
