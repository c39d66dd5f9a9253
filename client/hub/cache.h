// One repository's part of the cache that huggingface_hub keeps, in its layout and under its locks.
#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include "client/hub/repository.h"
#include "core/base/file.h"

namespace whittle::hub {

class Cache {
 public:
  // Appends the rest of a file to what an earlier try has left of it.
  using Complete = std::function<Result<>(File& partial)>;

  Cache(const std::filesystem::path& root, const Address& address);

  // The folder with a link for each of the commit's files that has been fetched.
  std::filesystem::path Snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

  // What a revision last stood for. Empty if that is not known.
  std::string CommitOf(const std::string& revision) const;
  void Remember(const std::string& revision, const std::string& commit) const;

  // Puts the file into the snapshot. Only bytes that have its digest get there.
  Result<> Add(const RemoteFile& file, const std::string& commit, const Complete& complete,
               const std::stop_token& stop_token) const;

 private:
  Result<> AddBlob(const RemoteFile& file, const Complete& complete) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace whittle::hub
