#include "client/remote/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <random>

#include "core/base/cancellation.h"
#include "core/base/text.h"
#include "rpc/credentials.h"
#include "rpc/status.h"

namespace whittle::client {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using std::chrono::system_clock;

Result<std::shared_ptr<grpc::ChannelCredentials>> MakeCredentials(const ConnectionOptions& options) {
  const bool has_identity = !options.tls_certificate.empty() || !options.tls_key.empty();
  if (!options.uses_tls && !has_identity && options.tls_authorities.empty()) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions tls;
  if (!options.tls_authorities.empty()) {
    WHITTLE_TRY(CheckAuthorities(options.tls_authorities, "--tls-ca"));
    tls.pem_root_certs = WHITTLE_TRY(ReadSecret(options.tls_authorities, "--tls-ca"));
  }
  if (has_identity) {
    WHITTLE_TRY(CheckKeyPair(options.tls_certificate, options.tls_key));
    tls.pem_cert_chain = WHITTLE_TRY(ReadSecret(options.tls_certificate, "--tls-cert"));
    tls.pem_private_key = WHITTLE_TRY(ReadSecret(options.tls_key, "--tls-key"));
  }
  return grpc::SslCredentials(tls);
}

grpc::ChannelArguments MakeArguments() {
  // A summary lists every file and operator, and can pass the default limit of 4 MiB.
  constexpr int kMaxEventBytes = 64 << 20;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxEventBytes);
  // Channels would share their connections, and a new one would be no new start.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Or gRPC would read ahead of a slow disk by a hundred MiB.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 1 << 20);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  return arguments;
}

// Doubles with each retry, and is never less than the server's hint. The jitter spreads callers that were
// refused together.
milliseconds PauseBefore(int retry, std::optional<milliseconds> hint) {
  const milliseconds backoff = std::min<milliseconds>(100ms * (1 << std::min(retry, 10)), 10s);
  const milliseconds shortest = std::max(backoff, std::min<milliseconds>(hint.value_or(0ms), 1min));
  std::random_device random;
  return shortest + milliseconds(std::uniform_int_distribution<int64_t>(0, shortest.count() / 2)(random));
}

}  // namespace

Result<> Connection::Call(const Attempt& attempt, const OnRetry& on_retry, const std::stop_token& stop_token,
                          std::optional<milliseconds> default_timeout) {
  const std::optional<milliseconds> timeout = options_.timeout ? options_.timeout : default_timeout;
  const auto deadline = timeout ? system_clock::now() + *timeout : system_clock::time_point::max();
  for (int retry = 0;; ++retry) {
    const std::shared_ptr<grpc::Channel> channel = WHITTLE_TRY(Channel());
    grpc::ClientContext context;
    context.set_deadline(deadline);
    const std::stop_callback on_stop(stop_token, [&] { context.TryCancel(); });
    if (!options_.token.empty())
      context.AddMetadata(std::string(kAuthorizationHeader), std::string(kBearerPrefix) + options_.token);
    if (!options_.trace_parent.empty() && FitsHeader(options_.trace_parent))
      context.AddMetadata(std::string(kTraceParentHeader), options_.trace_parent);
    const grpc::Status status = WHITTLE_TRY(attempt(*v1::OptimizerService::NewStub(channel), context));
    if (channel->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_TRANSIENT_FAILURE) has_answered_ = true;
    if (status.ok()) return {};
    WHITTLE_TRY(CheckNotCancelled(stop_token));

    const Error error = FromStatus(status, address_);
    if (status.error_code() != grpc::UNAVAILABLE) return std::unexpected(error);
    Drop(channel);
    const milliseconds pause = PauseBefore(retry, RetryDelayOf(status));
    // A mistyped address should not take half a minute to show.
    const int retries = options_.retries.value_or(has_answered_ ? 8 : 3);
    if (retry >= retries || system_clock::now() + pause >= deadline) return std::unexpected(error);
    if (on_retry) on_retry(error, pause);
    WHITTLE_TRY(SleepFor(pause, stop_token));
  }
}

Result<std::shared_ptr<grpc::Channel>> Connection::Channel() {
  const std::scoped_lock lock(mutex_);
  if (channel_) return channel_;
  if (!IsHostAndPort(address_)) {
    return Fail(Reason::kOptionInvalid,
                Quoted(address_) + " is no server address; give HOST:PORT, as in localhost:50051");
  }
  if (!FitsHeader(options_.token))
    return Fail(Reason::kOptionInvalid, "the token has a character outside ASCII; check it");
  return channel_ = grpc::CreateCustomChannel(address_, WHITTLE_TRY(MakeCredentials(options_)), MakeArguments());
}

void Connection::Drop(const std::shared_ptr<grpc::Channel>& channel) {
  const std::scoped_lock lock(mutex_);
  if (channel_ == channel) channel_.reset();
}

}  // namespace whittle::client
