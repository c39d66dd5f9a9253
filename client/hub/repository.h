// What the Hub tells of one repository.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/hub/address.h"
#include "client/hub/http.h"

namespace whittle::hub {

// Each text is checked to be safe in a path.
struct RemoteFile {
  std::string path;
  std::string etag;  // A SHA-256 for a large file, and otherwise git's id of the blob.
  int64_t size_bytes = 0;
};

bool IsCommit(const std::string& revision);

// The first answer settles the commit, so that all files are of one.
class Repository {
 public:
  // Both must outlive it.
  Repository(const Address& address, const Settings& settings, const std::stop_token& stop_token)
      : address_(address), settings_(settings), stop_token_(stop_token), http_(settings, stop_token) {}

  // Empty until a file has been found.
  const std::string& commit() const { return commit_; }

  // Nothing if the repository has no such file.
  Result<std::optional<RemoteFile>> Find(const std::string& path);
  // At every depth. Empty if there is no such folder.
  Result<std::vector<RemoteFile>> List(const std::string& folder);
  // One try.
  Result<> Download(const RemoteFile& file, int64_t first_byte, const Http::Sink& sink);

 private:
  std::string UrlOf(const std::string& path) const;
  Result<std::vector<RemoteFile>> ListPages(const std::string& folder);
  // Asks again while the Hub is busy.
  Result<Response> WithRetries(const std::function<Result<Response>()>& request) const;
  Result<> CheckStatus(const Response& response) const;

  const Address& address_;
  const Settings& settings_;
  std::stop_token stop_token_;
  Http http_;
  std::string commit_;
};

}  // namespace whittle::hub
