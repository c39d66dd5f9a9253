// The server and a worker share a socket, and each message on it follows its length. An assignment's descriptors
// go before it, with one byte of their own.
#pragma once

#include <cstdint>
#include <string>

#include "core/base/error.h"
#include "rpc/convert.h"
#include "server/spool.h"
#include "whittle/worker/v1/worker.pb.h"

namespace whittle::server {

using Assignment = worker::v1::Assignment;
using Reply = worker::v1::Reply;

// A worker is whittled, started with a role and one of the next two as its arguments, and with its end of the socket.
inline constexpr const char* kWorkerRole = "--worker";
// Listing the devices loads their drivers, which a replacement should not wait for.
inline constexpr const char* kDescribingRole = "--worker=describe";
// It lists the devices on which a kernel has just run, and gets no job.
inline constexpr const char* kProbingRole = "--worker=probe";
inline constexpr const char* kConfined = "confined";
inline constexpr const char* kUnconfined = "unconfined";

using FrameLength = uint32_t;
inline constexpr FrameLength kMaxFrameLength = 64 << 20;

inline std::string Frame(const google::protobuf::MessageLite& message) {
  const auto length = static_cast<FrameLength>(message.ByteSizeLong());
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + message.SerializeAsString();
}

inline Reply FailureReply(const Error& error) {
  Reply reply;
  *reply.mutable_failure() = ToProto(error);
  return reply;
}

inline bool EndsJob(const Reply& reply) { return reply.has_failure() || reply.event().has_summary(); }

}  // namespace whittle::server
