// Errors as they cross the wire.
#pragma once

#include <grpcpp/support/status.h>

#include "core/base/error.h"

namespace whittle {

grpc::Status ToStatus(const Error& error);

// A status without our ErrorInfo comes from gRPC or a gateway, and reads as an unreachable server.
Error FromStatus(const grpc::Status& status, std::string_view address);

}  // namespace whittle
