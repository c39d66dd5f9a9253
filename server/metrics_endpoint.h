#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/port.h"

namespace whittle::server {

// Serves /metrics for as long as it lives. It waits for no connection, so an idle one holds up no other.
class MetricsEndpoint {
 public:
  static Result<std::unique_ptr<MetricsEndpoint>> Open(const std::string& address, int64_t max_connections,
                                                       std::function<std::string()> render);
  MetricsEndpoint(const MetricsEndpoint&) = delete;
  MetricsEndpoint& operator=(const MetricsEndpoint&) = delete;
  ~MetricsEndpoint();

  const std::string& address() const { return port_->address(); }

 private:
  class Loop;
  MetricsEndpoint(int64_t max_connections, std::function<std::string()> render);

  Connections connections_;
  std::unique_ptr<Loop> loop_;
  std::unique_ptr<Port> port_;
};

}  // namespace whittle::server
