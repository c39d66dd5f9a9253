#include "server/listen.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

namespace whittle::server {
namespace {

constexpr int kMiB = 1 << 20;

grpc::ServerBuilder MakeBuilder() {
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  return {};
}

}  // namespace

Result<> Listener::Start(grpc::ServerBuilder& builder, std::string_view flag, const std::string& address,
                         const std::shared_ptr<grpc::ServerCredentials>& credentials, int64_t buffer_bytes) {
  port_ = WHITTLE_TRY(Port::Open(flag, address, connections_));
  // Each reflection stream takes a thread.
  constexpr int kMaxThreads = 32;
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(buffer_bytes).SetMaxThreads(kMaxThreads));
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 600'000);
  // Weights do not compress, and a stranger's few bytes should not unpack to gigabytes.
  for (const auto algorithm : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP})
    builder.SetCompressionAlgorithmSupportStatus(algorithm, false);
  builder.RegisterService(&health_);
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(strangers_.MakeReflectionWatcher());
  builder.experimental().SetInterceptorCreators(std::move(interceptors));
  builder.experimental().AddPassiveListener(credentials, intake_);
  server_ = builder.BuildAndStart();
  if (!server_) return Fail(Reason::kIoError, "gRPC does not start; check the TLS files");
  port_->Start([this](int socket) {
    if (!intake_->AcceptConnectedFd(socket).ok()) close(socket);
  });
  return {};
}

void Listener::Stop() {
  port_.reset();
  if (server_) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}

Result<> Listener::ServeCalls(const Config& config, const std::shared_ptr<grpc::ServerCredentials>& credentials,
                              grpc::Service& service) {
  const Limits& limits = config.limits;
  grpc::ServerBuilder builder = MakeBuilder();
  builder.RegisterService(&service);
  // Left to itself, gRPC widens a stream's window until it holds a hundred MiB of an upload that the disk has not
  // taken.
  constexpr int kWindowBytes = 2 * kMiB;
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kMiB);
  builder.AddChannelArgument(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, kMiB / 4);
  // Both sides ping, to notice a peer that has vanished while a job waits or runs.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  // Wider than --max-inline, since gRPC's refusal cannot name a flag.
  const int64_t largest_message = 2 * limits.inline_bytes + 16 * kMiB;
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(std::min<int64_t>(largest_message, std::numeric_limits<int>::max())));
  // The last defence, against messages that no call has been admitted for: past it, gRPC drops streams.
  const int64_t buffer_bytes = limits.inline_total_bytes + largest_message +
                               int64_t{2} * kWindowBytes * (limits.workers + limits.queue_length) + 64 * kMiB;
  return Start(builder, "--listen", config.listen, credentials, buffer_bytes);
}

Result<> Listener::ServeProbes(const Config& config) {
  grpc::ServerBuilder builder = MakeBuilder();
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.SetMaxReceiveMessageSize(4096);
  return Start(builder, "--health-listen", config.health_listen, grpc::InsecureServerCredentials(), 16 * kMiB);
}

}  // namespace whittle::server
