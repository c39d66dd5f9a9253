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
  // A dry run has no publication, and allows no name.
  Download(const Request& request, Publication* publication, std::set<std::string> allowed_names)
      : request_(request), publication_(publication), allowed_names_(std::move(allowed_names)) {}

  Result<> Take(const v1::Event& event);
  // After the server's OK: gives the files their names.
  Result<v1::Summary> Finish();

 private:
  struct Entry {
    v1::File declared;
    std::shared_ptr<File> file;
    Sha256 digest;
  };

  Result<> Begin(const v1::Manifest& manifest);
  Result<> Add(const v1::Chunk& chunk);

  const Request& request_;
  Publication* publication_;
  std::set<std::string> allowed_names_;
  std::map<std::string, Entry> entries_;
  std::optional<v1::Summary> summary_;
  int64_t done_bytes_ = 0;
  int64_t total_bytes_ = 0;
};

}  // namespace whittle::client
