#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <string_view>

#include "client/files/neighbours.h"

namespace whittle::client {

// The error for an output path that cannot be used. `fault` is the cause, a semicolon, and the remedy.
std::unexpected<Error> CannotWrite(const fs::path& path, std::string_view fault);

// What the publications of one run share: its inputs, which none may replace, and what it knows of the folders that it
// writes in. Safe on any thread.
class Publisher {
 public:
  // While it lives, no other thread or process of Whittle's changes the folder's files.
  class Lock {
   public:
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    Neighbours& neighbours() const { return publisher_.neighbours_; }
    bool IsInput(const fs::path& file) const { return publisher_.IsInput(file); }
    // By the run, or by a model.
    bool IsNeeded(const fs::path& file) const { return IsInput(file) || neighbours().FindUser(file); }

   private:
    friend class Publisher;
    Lock(Publisher& publisher, fs::path folder);
    Result<> Acquire();

    Publisher& publisher_;
    std::scoped_lock<std::mutex> own_threads_;
    fs::path folder_;
    int descriptor_;
  };

  // A request to stop ends the wait for a lock.
  explicit Publisher(std::stop_token stop_token = {}) : stop_token_(std::move(stop_token)) {}

  // A path that leads nowhere is passed over.
  void Protect(const fs::path& input);
  void Protect(const File& input);

  // Whether a file may go there, for a quick answer before any work is done. Its folder must exist.
  Result<> Check(const fs::path& destination) const;

  // The folder must be resolved. The first time, this clears what killed runs left there.
  Result<std::unique_ptr<Lock>> LockFolder(const fs::path& folder);

 private:
  bool IsInput(const fs::path& file) const;

  std::stop_token stop_token_;
  mutable std::mutex inputs_mutex_;
  std::set<FileId> inputs_;

  std::mutex folders_mutex_;
  Neighbours neighbours_;
  std::set<fs::path> cleared_folders_;
};

}  // namespace whittle::client
