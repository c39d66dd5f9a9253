#pragma once

#include <grpcpp/generic/callback_generic_service.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>

#include "core/base/error.h"
#include "server/config.h"
#include "whittle/v1/service.pb.h"

namespace whittle::server {

// The messages of one call. gRPC's reactions share a few threads and must not block, so the call has a thread of
// its own, which waits here. One message at a time goes each way: a slow caller slows its own call, and nothing
// piles up. It deletes itself some time after Finish, which must be its owner's last use of it.
class Stream final : public grpc::ServerGenericBidiReactor {
 public:
  enum class Arrival : uint8_t { kMessage, kEnd, kNotYet };

  explicit Stream(grpc::CallbackServerContext& context) : context_(context) {}

  // Waits for the next message, until the deadline or a stop. After kNotYet, it may be asked again.
  Arrival Await(Clock::time_point deadline, const std::stop_token& stop);
  // Of the message that has arrived.
  int64_t message_bytes() const { return static_cast<int64_t>(incoming_.Length()); }
  Result<> Parse(google::protobuf::Message& message, int64_t max_fields);

  // Waits for the last event to be taken, and starts on this one. If another follows at once, the two may share
  // a packet.
  Result<> Write(v1::Event event, bool another_follows, Milliseconds patience);
  Result<> Flush(Milliseconds patience);
  // A status can only follow the last event. A caller that does not take it in time is cut off.
  void Settle(Milliseconds patience);

  // From any thread: the call is to end with this error, as if its caller had gone.
  void Interrupt(const Error& error);

  bool has_gone() const;
  // Why the caller has gone.
  std::unexpected<Error> Departure() const;

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override { delete this; }

 private:
  enum class Transfer : uint8_t { kIdle, kPending, kDone, kFailed };

  void Complete(Transfer& transfer, bool ok);

  grpc::CallbackServerContext& context_;
  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
  mutable std::mutex mutex_;
  std::condition_variable_any completed_;
  Transfer read_ = Transfer::kIdle;
  Transfer write_ = Transfer::kIdle;
  bool is_cancelled_ = false;
  std::optional<Error> interruption_;
};

}  // namespace whittle::server
