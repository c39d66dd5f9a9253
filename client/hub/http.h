// Requests to the Hub, and to where it redirects.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "client/hub/settings.h"
#include "core/base/error.h"

namespace whittle::hub {

struct Response {
  // The name is in lower case. Empty if there is none.
  std::string Header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
  bool is_success() const { return status / 100 == 2; }
  bool is_redirect() const { return status / 100 == 3; }

  long status = 0;
  std::map<std::string, std::string> headers;
};

// The token goes to the endpoint's own origin, and to no other. An error is one of the network or of the sink: what a
// server answers is a Response.
class Http {
 public:
  // Gets the body of a success, in pieces. `offset` is the place of each in the whole file.
  using Sink = std::function<Result<>(int64_t offset, std::string_view piece)>;

  // `settings` must outlive it.
  Http(const Settings& settings, std::stop_token stop_token);

  // Follows redirects, but for one to a large file's storage, which describes that file itself.
  Result<Response> Head(const std::string& url);
  // Asks for the bytes from `first_byte` on. A server may send them all.
  Result<Response> Get(const std::string& url, int64_t first_byte, const Sink& sink);

 private:
  struct Transfer;

  Result<Response> Follow(std::string url, int64_t first_byte, const Sink* sink);
  Result<Response> Perform(const std::string& url, int64_t first_byte, const Sink* sink);

  const Settings& settings_;
  std::stop_token stop_token_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

// Percent-encodes all but letters, digits and "-._~".
std::string Escaped(const std::string& text);

}  // namespace whittle::hub
