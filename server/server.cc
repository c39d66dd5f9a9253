#include "server/server.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <fmt/format.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <csignal>
#include <regex>

#include "core/base/text.h"
#include "server/log.h"
#include "server/service.h"
#include "server/spool.h"

namespace whittle::server {
namespace {

using namespace std::chrono_literals;

// Within the 30 s that Kubernetes allows by default.
constexpr auto kDrainPatience = 25s;

std::string HostOf(const std::string& address) { return address.substr(0, address.rfind(':')); }

Result<> CheckAddress(const Config& config) {
  if (!IsHostAndPort(config.listen)) {
    return Fail(Reason::kOptionInvalid, Quoted(config.listen) + " is no address; give --listen HOST:PORT");
  }
  const bool is_loopback = std::regex_match(HostOf(config.listen), std::regex(R"(localhost|\[::1\]|127(\.\d+){3})"));
  if (is_loopback || config.allow_unauthenticated) return {};
  return Fail(Reason::kOptionInvalid, "anyone who can reach " + Quoted(config.listen) +
                                          " could use the server; listen on loopback, or give --allow-unauthenticated");
}

// Adds what the server knows to what its workers reported.
Result<v1::GetCapabilitiesResponse> Complete(v1::GetCapabilitiesResponse capabilities, const Config& config) {
  const bool has_device = !capabilities.devices().empty();
  if ((config.device == v1::DEVICE_OPENCL && !has_device) ||
      (config.device == v1::DEVICE_GPU && !(has_device && capabilities.devices(0).gpu()))) {
    return Fail(Reason::kDeviceUnavailable, "no OpenCL device fits --device; install its driver, or use --device auto");
  }
  capabilities.set_version(Version());
  capabilities.set_default_device(config.device);
  v1::Limits& limits = *capabilities.mutable_limits();
  limits.set_workers(config.workers);
  limits.set_queue_length(config.queue_length);
  limits.set_inline_bytes(kMostInlineBytes);
  limits.set_files(kMostFiles);
  return capabilities;
}

Result<std::unique_ptr<grpc::Server>> Listen(const std::string& address, grpc::Service& service) {
  constexpr int kRoomForOptions = 1 << 20;
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  // By default a second server could bind the same port, and silently take half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kMostInlineBytes + kRoomForOptions);
  builder.RegisterService(&service);
  // gRPC would log a failure here at length, beside our own line.
  const auto threshold = absl::StderrThreshold();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  absl::SetStderrThreshold(threshold);
  if (!server)
    return Fail(Reason::kIoError, "cannot listen on " + Quoted(address) + "; give --listen a free port of this host");
  server->GetHealthCheckService()->SetServingStatus(kServiceName, true);
  Log(fmt::format("listening on {}:{}", HostOf(address), port));
  return server;
}

// Before any thread starts, so that all of them inherit the mask.
sigset_t BlockStopSignals() {
  sigset_t signals{};
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace

Result<> RunServer(const Config& config) {
  WHITTLE_TRY(CheckAddress(config));
  absl::InitializeLog();
  const sigset_t stop_signals = BlockStopSignals();
  const TemporaryFolder spool = WHITTLE_TRY(TemporaryFolder::Create(config.spool_dir, "whittle-"));
  Metrics metrics;
  const int metrics_port = config.metrics_listen.empty() ? 0 : WHITTLE_TRY(metrics.Expose(config.metrics_listen));
  WorkerPool pool(config.workers, metrics);
  Admission admission(config.workers, config.queue_length);
  const Facilities facilities{.config = config, .pool = pool, .metrics = metrics, .spool = spool.path()};
  const auto service = MakeService(facilities, admission, WHITTLE_TRY(Complete(WHITTLE_TRY(pool.Start()), config)));
  const auto server = WHITTLE_TRY(Listen(config.listen, *service));
  if (metrics_port != 0)
    Log(fmt::format("metrics on http://{}:{}/metrics", HostOf(config.metrics_listen), metrics_port));

  int received = 0;
  sigwait(&stop_signals, &received);
  server->GetHealthCheckService()->Shutdown();
  admission.Close();
  Log("stopping");
  // gRPC's own wait would be held for its whole length by one health watcher.
  admission.WaitUntilIdle(kDrainPatience);
  server->Shutdown(std::chrono::system_clock::now() + 1s);
  return {};
}

}  // namespace whittle::server
