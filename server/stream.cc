#include "server/stream.h"

#include <fmt/format.h>
#include <grpcpp/impl/proto_utils.h>

#include "core/base/text.h"
#include "server/field_count.h"

namespace whittle::server {
namespace {

using Codec = grpc::SerializationTraits<google::protobuf::MessageLite>;

grpc::ByteBuffer Serialize(v1::Event event) {
  // On the wire, an OptimizeResponse is the same.
  v1::OptimizeStreamResponse response;
  *response.mutable_event() = std::move(event);
  grpc::ByteBuffer bytes;
  bool is_owned = false;
  WHITTLE_CHECK(Codec::Serialize(response, &bytes, &is_owned).ok());
  return bytes;
}

}  // namespace

Stream::Arrival Stream::Await(Clock::time_point deadline, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (read_ == Transfer::kIdle) {
    read_ = Transfer::kPending;
    lock.unlock();
    StartRead(&incoming_);
    lock.lock();
  }
  if (!completed_.wait_until(lock, stop, deadline, [&] { return read_ != Transfer::kPending || interruption_; }))
    return Arrival::kNotYet;
  if (read_ == Transfer::kFailed || interruption_) return Arrival::kEnd;
  read_ = Transfer::kIdle;
  return Arrival::kMessage;
}

Result<> Stream::Parse(google::protobuf::Message& message, int64_t max_fields) {
  const auto is_modest = [&] {
    grpc::ProtoBufferReader bytes(&incoming_);
    return HasAtMostFields(bytes, *message.GetDescriptor(), max_fields);
  };
  if (is_modest() && Codec::Deserialize(&incoming_, &message).ok()) return {};
  return Fail(Reason::kOptionInvalid, fmt::format("a message is no valid {}, or lists far more than --max-files "
                                                  "allows; check the call's name, and that its strings are UTF-8",
                                                  message.GetTypeName()));
}

Result<> Stream::Write(v1::Event event, bool another_follows, Milliseconds patience) {
  grpc::ByteBuffer bytes = Serialize(std::move(event));
  WHITTLE_TRY(Flush(patience));
  outgoing_.Swap(&bytes);
  {
    const std::scoped_lock lock(mutex_);
    write_ = Transfer::kPending;
  }
  StartWrite(&outgoing_, another_follows ? grpc::WriteOptions().set_buffer_hint() : grpc::WriteOptions());
  return {};
}

Result<> Stream::Flush(Milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (!completed_.wait_for(lock, patience, [&] { return write_ != Transfer::kPending || interruption_; })) {
    return Fail(Reason::kDownloadStalled, "the reply was not read for " + FormatDuration(patience) +
                                              ", which is the server's --download-stall; read each event as it comes");
  }
  const bool has_failed = write_ == Transfer::kFailed || interruption_;
  lock.unlock();
  return has_failed ? Departure() : Result<>();
}

void Stream::Settle(Milliseconds patience) {
  const auto is_settled = [&] { return write_ != Transfer::kPending; };
  std::unique_lock lock(mutex_);
  if (completed_.wait_for(lock, patience, is_settled)) return;
  lock.unlock();
  context_.TryCancel();
  lock.lock();
  completed_.wait(lock, is_settled);
}

void Stream::Interrupt(const Error& error) {
  const std::scoped_lock lock(mutex_);
  interruption_ = error;
  completed_.notify_one();
}

bool Stream::has_gone() const {
  const std::scoped_lock lock(mutex_);
  // After a failed read the context knows before OnCancel comes.
  return is_cancelled_ || interruption_ || write_ == Transfer::kFailed || context_.IsCancelled();
}

std::unexpected<Error> Stream::Departure() const {
  if (const std::scoped_lock lock(mutex_); interruption_) return std::unexpected(*interruption_);
  // The caller's clock started first, so it gives up just before the deadline that we know.
  constexpr Milliseconds kSkew{100};
  if (std::chrono::system_clock::now() + kSkew >= context_.deadline()) {
    return Fail(Reason::kDeadlineExceeded, "the caller's deadline passed");
  }
  return Fail(Reason::kCancelled, "the call was cancelled");
}

void Stream::OnReadDone(bool ok) { Complete(read_, ok); }

void Stream::OnWriteDone(bool ok) {
  outgoing_.Clear();
  Complete(write_, ok);
}

void Stream::OnCancel() {
  const std::scoped_lock lock(mutex_);
  is_cancelled_ = true;
}

void Stream::Complete(Transfer& transfer, bool ok) {
  const std::scoped_lock lock(mutex_);
  transfer = ok ? Transfer::kDone : Transfer::kFailed;
  completed_.notify_one();
}

}  // namespace whittle::server
