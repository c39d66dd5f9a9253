// Who may call.
#pragma once

#include <grpcpp/server_context.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "server/config.h"

namespace whittle::server {

// Refuses settings that would let anyone beyond loopback in, unless that was asked for.
Result<> CheckExposure(const Config& config);

// As in "TLS, and a token".
std::string DescribeAccess(const Config& config);

struct Identity {
  // Printable, and with nothing of a token in it. Over time, one name can stand for several callers.
  std::string name;
  // Two calls are one caller's only if this is the same. It must not be shown.
  std::string key;
};

// Knows callers by their tokens, their certificates or their addresses. Safe on any thread.
class Gate {
 public:
  // With no file, every caller is let in.
  static Result<std::unique_ptr<Gate>> Open(const std::string& token_file);

  explicit Gate(std::string token_file) : token_file_(std::move(token_file)) {}

  // Reads the file again, and says whether the tokens have changed. After an error the last ones stay.
  Result<bool> Refresh();

  bool demands_tokens() const { return !token_file_.empty(); }
  Result<Identity> Identify(const grpc::ServerContextBase& context) const;

 private:
  Result<bool> Load();

  std::string token_file_;

  mutable std::mutex mutex_;
  std::vector<std::string> digests_;
};

// As in "127.0.0.1:40000" and "[::1]:40000".
std::string PeerOf(const grpc::ServerContextBase& context);
// As in "127.0.0.1" and "[::1]".
std::string AddressOf(const grpc::ServerContextBase& context);

// Empty if the call has no such header.
std::string_view HeaderOf(const grpc::ServerContextBase& context, std::string_view name);

}  // namespace whittle::server
