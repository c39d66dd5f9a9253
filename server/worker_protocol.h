// The server and a worker share a socket, and each message on it follows its length.
#pragma once

#include <cstdint>
#include <string>

#include "core/base/error.h"
#include "whittle/worker/v1/worker.pb.h"

namespace whittle::server {

using Assignment = worker::v1::Assignment;
using Reply = worker::v1::Reply;

// A worker is whittled, started with this as its only argument and its end of the socket as this descriptor.
inline constexpr const char* kWorkerFlag = "--worker";
inline constexpr int kWorkerSocket = 3;

using FrameLength = uint32_t;
inline constexpr FrameLength kLongestFrame = 64 << 20;

inline std::string Frame(const google::protobuf::MessageLite& message) {
  const auto length = static_cast<FrameLength>(message.ByteSizeLong());
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + message.SerializeAsString();
}

inline Reply FailureReply(const Error& error) {
  Reply reply;
  reply.mutable_failure()->set_reason(NameOf(error.reason));
  reply.mutable_failure()->set_message(error.message);
  return reply;
}

inline Error ErrorOf(const worker::v1::Failure& failure) {
  return {.reason = ReasonNamed(failure.reason()).value_or(Reason::kInvariantBroken), .message = failure.message()};
}

inline bool EndsJob(const Reply& reply) { return reply.has_failure() || reply.event().has_summary(); }

}  // namespace whittle::server
