#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "server/connections.h"

namespace whittle::server {

// A listening TCP port, on a thread of its own. gRPC and prometheus-cpp could listen themselves, but would let idle
// connections shut out all others.
class Port {
 public:
  // `flag` names the address in errors. `connections` must outlive it.
  static Result<std::unique_ptr<Port>> Open(std::string_view flag, const std::string& address,
                                            Connections& connections);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  // With the number that was picked.
  const std::string& address() const { return address_; }

  // `serve` takes over each socket, which does not block.
  void Start(std::function<void(int socket)> serve);

 private:
  class Loop;
  Port(std::unique_ptr<Loop> loop, std::string address);

  std::unique_ptr<Loop> loop_;
  std::string address_;
};

}  // namespace whittle::server
