#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/admission.h"
#include "server/call.h"

namespace whittle::server {

inline constexpr const char* kServiceName = "whittle.v1.OptimizerService";

// The handlers of whittle.v1. They admit a call, give it a thread, and record how it ends.
std::unique_ptr<grpc::Service> MakeService(const Facilities& facilities, Admission& admission,
                                           v1::GetCapabilitiesResponse capabilities);

}  // namespace whittle::server
