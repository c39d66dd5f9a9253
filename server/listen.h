// The gRPC ports and their settings.
#pragma once

#include <grpcpp/passive_listener.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>
#include <string>

#include "core/base/error.h"
#include "server/config.h"
#include "server/health.h"
#include "server/port.h"

namespace whittle::server {

// One port, with health and reflection.
class Listener {
 public:
  // With no gate, every caller is a stranger.
  Listener(const Gate* gate, int64_t max_connections) : connections_(max_connections), strangers_(gate, connections_) {}

  // Serves whittle.v1 on --listen.
  Result<> ServeCalls(const Config& config, const std::shared_ptr<grpc::ServerCredentials>& credentials,
                      grpc::Service& service);
  // Serves nothing more on --health-listen, in plaintext, since Kubernetes' probes speak no TLS.
  Result<> ServeProbes(const Config& config);
  void Stop();

  // With the port that was picked.
  const std::string& address() const { return port_->address(); }
  Connections& connections() { return connections_; }
  Health& health() { return health_; }

 private:
  Result<> Start(grpc::ServerBuilder& builder, std::string_view flag, const std::string& address,
                 const std::shared_ptr<grpc::ServerCredentials>& credentials, int64_t buffer_bytes);

  Connections connections_;
  Strangers strangers_;
  Health health_{strangers_};
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::PassiveListener> intake_;
  std::unique_ptr<Port> port_;
};

}  // namespace whittle::server
