// Errors as they cross the wire.
#pragma once

#include <grpcpp/support/status.h>

#include <chrono>
#include <optional>

#include "core/base/error.h"

namespace whittle {

grpc::StatusCode CodeOf(Reason reason);
grpc::Status ToStatus(const Error& error);

// A status without our ErrorInfo comes from gRPC or a gateway.
Error FromStatus(const grpc::Status& status, std::string_view address);

// How long the server asks a caller to wait before it tries again.
std::optional<std::chrono::milliseconds> RetryDelayOf(const grpc::Status& status);

}  // namespace whittle
