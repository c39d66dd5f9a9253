#pragma once

#include "server/access.h"
#include "server/call.h"
#include "server/raw_service.h"

namespace whittle::server {

// The handlers of whittle.v1. They admit a call, give it a thread, and record how it ends.
class Service final : public RawService {
 public:
  Service(const Facilities& facilities, const Gate& gate, const v1::GetCapabilitiesResponse& capabilities);

 private:
  Reactor* Optimize(grpc::CallbackServerContext& context, std::string_view method) const;
  Reactor* GetCapabilities(grpc::CallbackServerContext& context) const;

  Facilities facilities_;
  const Gate& gate_;
  grpc::ByteBuffer capabilities_;
};

}  // namespace whittle::server
