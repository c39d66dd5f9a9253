#include "server/server.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <fmt/format.h>
#include <grpcpp/health_check_service_interface.h>
#include <malloc.h>

#include <csignal>
#include <map>

#include "core/base/text.h"
#include "server/certificates.h"
#include "server/limits.h"
#include "server/listen.h"
#include "server/worker_process.h"

namespace whittle::server {
namespace {

using namespace std::chrono_literals;

Result<> CheckSettings(const Config& config) {
  const auto check = [](std::string_view flag, const std::string& address) -> Result<> {
    if (IsHostAndPort(address)) return {};
    return Fail(Reason::kOptionInvalid, fmt::format("{} is no address; give {} HOST:PORT", Quoted(address), flag));
  };
  WHITTLE_TRY(check("--listen", config.listen));
  if (!config.health_listen.empty()) WHITTLE_TRY(check("--health-listen", config.health_listen));
  if (!config.metrics_listen.empty()) WHITTLE_TRY(check("--metrics-listen", config.metrics_listen));
  if (const auto trial = File::CreateScratch(config.spool_dir); !trial) {
    return FailFromErrno("create files in the --spool-dir", config.spool_dir);
  }
  return CheckExposure(config);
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
  capabilities.set_requires_verification(config.requires_verification);
  *capabilities.mutable_limits() = ToProto(config.limits);
  return capabilities;
}

// SIGTERM and SIGINT. It must be made before any thread starts, so that all of them leave the signals to it.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  // True if one came.
  bool Wait(std::chrono::nanoseconds patience) const {
    const timespec time{.tv_sec = patience / 1s, .tv_nsec = (patience % 1s).count()};
    return sigtimedwait(&signals_, nullptr, &time) > 0;
  }

 private:
  sigset_t signals_{};
};

// The members stand in the order of their start, and end in reverse.
class Server {
 public:
  explicit Server(const Config& config) : config_(config) {}

  Result<> Start() {
    gate_ = WHITTLE_TRY(Gate::Open(config_.token_file));
    const auto credentials = WHITTLE_TRY(certificates_.MakeCredentials());
    const v1::GetCapabilitiesResponse capabilities = WHITTLE_TRY(Complete(WHITTLE_TRY(pool_.Start()), config_));
    metrics_.Describe(capabilities);
    if (!config_.metrics_listen.empty()) {
      metrics_endpoint_ = WHITTLE_TRY(metrics_.Expose(config_.metrics_listen, [this] { return MeasureLoad(); }));
    }
    if (!config_.health_listen.empty()) probes_ = WHITTLE_TRY(ListenForProbes(config_));
    calls_ = WHITTLE_TRY(ListenForCalls(config_, credentials, service_.emplace(facilities_, *gate_, capabilities)));
    SetReadiness(true);
    Log("access: " + DescribeAccess(config_));
    Log("listening on " + calls_.address);
    if (probes_.server) Log("health on " + probes_.address);
    if (metrics_endpoint_)
      Log("metrics on http://" + WithPort(config_.metrics_listen, metrics_endpoint_->port()) + "/metrics");
    return {};
  }

  void ServeUntilSignal() {
    while (!signals_.Wait(500ms)) {
      SetReadiness(pool_.state().can_work);
      LogReload("tokens", gate_->Refresh());
      LogReload("TLS files", certificates_.Refresh());
      // The allocator would keep the memory of the busiest moment.
      malloc_trim(0);
    }
  }

  void Stop() {
    SetReadiness(false);
    admission_.Close();
    pool_.Drain();
    Log("stopping");
    // gRPC's own wait would be held for its whole length by one health watcher.
    WaitUntilIdle(config_.limits.drain_time);
    pool_.Abandon();
    WaitUntilIdle(1s);
    for (const Listener* listener : {&calls_, &probes_}) {
      if (listener->server) listener->server->Shutdown(std::chrono::system_clock::now() + 1s);
    }
  }

 private:
  // Each complaint once, and not twice a second.
  void LogReload(const std::string& what, const Result<bool>& has_changed) {
    const std::string complaint = has_changed ? "" : has_changed.error().message;
    const bool is_news = std::exchange(complaints_[what], complaint) != complaint;
    if (!has_changed && is_news) Log(fmt::format("the {} stay as they were: {}", what, complaint));
    if (has_changed.value_or(false)) Log(fmt::format("the {} have changed, and are loaded", what));
  }

  Load MeasureLoad() const {
    const PoolState pool = pool_.state();
    return {.calls = admission_.calls(),
            .queued_jobs = pool.queued_jobs,
            .busy_workers = pool.busy_workers,
            .ready_workers = pool.ready_workers,
            .spool_bytes = spool_.used(),
            .inline_bytes = inline_memory_.used()};
  }

  // Balancers ask the main port about the empty name. On the probes' port that name is liveness, and stays on.
  void SetReadiness(bool is_ready) {
    if (std::exchange(is_ready_, is_ready) == is_ready) return;
    const std::string service = v1::OptimizerService::service_full_name();
    calls_.server->GetHealthCheckService()->SetServingStatus("", is_ready);
    calls_.server->GetHealthCheckService()->SetServingStatus(service, is_ready);
    if (probes_.server) probes_.server->GetHealthCheckService()->SetServingStatus(service, is_ready);
  }

  // Another signal cuts the wait short.
  void WaitUntilIdle(Milliseconds patience) const {
    const Stopwatch waited;
    while (admission_.calls() > 0 && waited.elapsed() < patience && !signals_.Wait(10ms)) {
    }
  }

  const Config& config_;
  StopSignals signals_;
  Metrics metrics_;
  Admission admission_{config_.limits};
  Quota inline_memory_{config_.limits.inline_total_bytes};
  Quota spool_{config_.limits.spool_bytes};
  WorkerPool pool_{config_.limits, metrics_};
  Facilities facilities_{config_, admission_, inline_memory_, spool_, pool_, metrics_};
  std::unique_ptr<Gate> gate_;
  Certificates certificates_{config_};
  std::map<std::string, std::string> complaints_;
  std::optional<Service> service_;
  std::unique_ptr<Metrics::Endpoint> metrics_endpoint_;
  Listener probes_;
  Listener calls_;
  bool is_ready_ = false;
};

}  // namespace

Result<> RunServer(Config config) {
  WHITTLE_TRY(CheckSettings(config));
  config.limits = WHITTLE_TRY(FitToMachine(config.limits, MeasureResources(config.spool_dir)));
  ShieldProcess();
  // Operators send it after they rotate a file, which is read again in any case.
  std::signal(SIGHUP, SIG_IGN);
  // Each call has a thread, and each arena would keep its own peak of buffers.
  mallopt(M_ARENA_MAX, 2);
  // A chunk's memory serves the next, rather than going back to the kernel in between. A whole model's does go back.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  absl::InitializeLog();
  // gRPC and protobuf would log each failed handshake and each broken message of a stranger's, in their own form.
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  Server server(config);
  WHITTLE_TRY(server.Start());
  server.ServeUntilSignal();
  server.Stop();
  return {};
}

}  // namespace whittle::server
