#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "client/client.h"
#include "client/files/publication.h"
#include "core/base/sha256.h"

namespace whittle::client {

// Takes a server's events, and writes the files among them. It writes only names that the client chose
// itself, and checks each file's size and digest.
class Download {
 public:
  // The reply may point into the files of the model, which have been `uploaded`.
  Download(const Request& request, std::span<const DataFile> uploaded);

  // For each variant, or for the one result with an empty name. A dry run has no publication, and allows no name.
  void Expect(const std::string& variant, Publication* publication, std::set<std::string> allowed_names);
  Result<> Take(const v1::Event& event);
  // After the server's OK: checks that all is there. The publications can then be committed.
  Result<v1::Summary> Finish();

 private:
  struct Entry {
    v1::File declared;
    std::shared_ptr<File> file;
    Sha256 digest;
  };

  struct Expected {
    Publication* publication = nullptr;
    std::set<std::string> allowed_names;
    std::map<std::string, Entry> entries;
    std::optional<v1::Summary> summary;
    // Where the reply reuses our files, an entry may have no digest of its own.
    std::optional<Sha256> chunks_digest;
    bool is_checked = false;
  };

  Result<> Begin(const v1::Manifest& manifest, Expected& result);
  Result<> Add(const v1::Chunk& chunk, Expected& result);
  Result<> Reuse(const v1::FileRange& range, File& target) const;
  Result<v1::Summary> Check(const std::string& variant);

  const Request& request_;
  std::map<std::string, std::shared_ptr<const File>> uploaded_;
  std::map<std::string, Expected> results_;
  int64_t done_bytes_ = 0;
  int64_t total_bytes_ = 0;
};

}  // namespace whittle::client
