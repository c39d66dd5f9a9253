#include "server/listen.h"

#include <fmt/format.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>

#include <algorithm>
#include <limits>

#include "core/base/text.h"

namespace whittle::server {
namespace {

constexpr int kMiB = 1 << 20;

Result<Listener> Start(grpc::ServerBuilder& builder, std::string_view flag, const std::string& address,
                       const std::shared_ptr<grpc::ServerCredentials>& credentials, int64_t buffer_bytes) {
  // Each reflection stream takes a thread.
  constexpr int kMaxThreads = 32;
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(buffer_bytes).SetMaxThreads(kMaxThreads));
  // By default a second server could bind the same port, and silently take half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Weights do not compress, and a stranger's few bytes should not unpack to gigabytes.
  for (const auto algorithm : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP})
    builder.SetCompressionAlgorithmSupportStatus(algorithm, false);
  int port = 0;
  builder.AddListeningPort(address, credentials, &port);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server)
    return Fail(Reason::kIoError,
                fmt::format("cannot listen on {}; give {} a free port of this host", Quoted(address), flag));
  return Listener{.server = std::move(server), .address = WithPort(address, port)};
}

// Before any builder is made.
void EnableStandardServices() {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

}  // namespace

Result<Listener> ListenForCalls(const Config& config, const std::shared_ptr<grpc::ServerCredentials>& credentials,
                                Service& service) {
  const Limits& limits = config.limits;
  EnableStandardServices();
  grpc::ServerBuilder builder;
  service.RegisterWith(builder);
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
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 600'000);
  // Wider than --max-inline, since gRPC's refusal cannot name a flag.
  const int64_t largest_message = 2 * limits.inline_bytes + 16 * kMiB;
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(std::min<int64_t>(largest_message, std::numeric_limits<int>::max())));
  // The last defence, against messages that no call has been admitted for: past it, gRPC drops streams.
  const int64_t buffer_bytes = limits.inline_total_bytes + largest_message +
                               int64_t{2} * kWindowBytes * (limits.workers + limits.queue_length) + 64 * kMiB;
  return Start(builder, "--listen", config.listen, credentials, buffer_bytes);
}

Result<Listener> ListenForProbes(const Config& config) {
  EnableStandardServices();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(4096);
  return Start(builder, "--health-listen", config.health_listen, grpc::InsecureServerCredentials(), 16 * kMiB);
}

std::string WithPort(const std::string& address, int port) {
  return fmt::format("{}:{}", address.substr(0, address.rfind(':')), port);
}

}  // namespace whittle::server
