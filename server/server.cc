#include "server/server.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <fmt/format.h>
#include <malloc.h>

#include <csignal>
#include <map>

#include "core/base/text.h"
#include "rpc/sandbox_parts.h"
#include "server/certificates.h"
#include "server/limits.h"
#include "server/listen.h"
#include "server/metrics_endpoint.h"
#include "server/service.h"
#include "server/stop_signals.h"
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

// Half of the descriptors are for the jobs' files and the workers.
int64_t MaxConnectionsForCalls(const Limits& limits) {
  return std::min<int64_t>(limits.workers + limits.queue_length + 1024, limits.open_files * 3 / 8);
}

int64_t MaxConnectionsForMonitors(const Limits& limits) { return std::clamp<int64_t>(limits.open_files / 16, 2, 64); }

// The members stand in the order of their start, and end in reverse.
class Server {
 public:
  explicit Server(const Config& config) : config_(config) {}

  Result<> Start() {
    gate_ = WHITTLE_TRY(Gate::Open(config_.token_file));
    const auto credentials = WHITTLE_TRY(certificates_.MakeCredentials());
    const v1::GetCapabilitiesResponse capabilities = WHITTLE_TRY(Complete(WHITTLE_TRY(pool_.Start()), config_));
    metrics_.Describe(capabilities);
    tracer_ = WHITTLE_TRY(Tracer::FromEnvironment());
    devices_ = std::make_unique<DeviceMonitor>(processes_, capabilities, [this] { pool_.Refresh(); });
    WHITTLE_TRY(Listen(capabilities, credentials));
    signals_.NoteServing();
    SetReadiness(true);
    Log("access: " + DescribeAccess(config_));
    const v1::Sandbox& sandbox = capabilities.sandbox();
    const bool is_unsupported = config_.has_sandbox && !sandbox.files() && !sandbox.system_calls();
    Log("sandbox: " + Describe(sandbox) +
        (is_unsupported ? ", since the kernel has neither Landlock nor seccomp" : ""));
    if (tracer_->exports()) Log("exporting spans over OTLP");
    Log("listening on " + calls_->address());
    if (probes_) Log("health on " + probes_->address());
    if (metrics_endpoint_) Log("metrics on http://" + metrics_endpoint_->address() + "/metrics");
    return {};
  }

  void ServeUntilSignal() {
    while (!signals_.Wait(500ms)) {
      SetReadiness(pool_.state().can_work && devices_->Check(config_.device));
      processes_.ReapOrphans();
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
    calls_->Stop();
    if (probes_) probes_->Stop();
  }

 private:
  Result<> Listen(const v1::GetCapabilitiesResponse& capabilities,
                  const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    const int64_t max_monitors = MaxConnectionsForMonitors(config_.limits);
    calls_ = std::make_unique<Listener>(gate_.get(), MaxConnectionsForCalls(config_.limits));
    service_ = std::make_unique<Service>(Facilities{config_, admission_, inline_memory_, spool_, pool_, *devices_,
                                                    metrics_, *tracer_, calls_->connections()},
                                         *gate_, capabilities);
    if (!config_.metrics_listen.empty()) {
      metrics_endpoint_ = WHITTLE_TRY(MetricsEndpoint::Open(config_.metrics_listen, max_monitors,
                                                            [this] { return metrics_.Render(MeasureLoad()); }));
    }
    if (!config_.health_listen.empty()) {
      probes_ = std::make_unique<Listener>(nullptr, max_monitors);
      WHITTLE_TRY(probes_->ServeProbes(config_));
    }
    return calls_->ServeCalls(config_, credentials, *service_);
  }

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
            .inline_bytes = inline_memory_.used(),
            .connections = calls_->connections().count(),
            .is_device_lost = devices_->is_lost()};
  }

  // Balancers ask the main port about the empty name. On the probes' port that name is liveness, and stays on.
  void SetReadiness(bool is_ready) {
    if (std::exchange(is_ready_, is_ready) == is_ready) return;
    const std::string service = "whittle.v1.OptimizerService";
    calls_->health().Set("", is_ready);
    calls_->health().Set(service, is_ready);
    if (probes_) probes_->health().Set(service, is_ready);
  }

  // Another signal cuts the wait short.
  void WaitUntilIdle(Milliseconds patience) {
    const Stopwatch waited;
    while ((admission_.calls() > 0 || calls_->connections().HasUnsentBytes()) && waited.elapsed() < patience &&
           !signals_.Wait(10ms)) {
    }
  }

  const Config& config_;
  StopSignals signals_{config_.limits.drain_time};
  Metrics metrics_;
  Admission admission_{config_.limits};
  Quota inline_memory_{config_.limits.inline_total_bytes, GaveWay(Reason::kQueueFull, "--max-inline-total")};
  Quota spool_{config_.limits.spool_bytes, GaveWay(Reason::kSpoolFull, "--max-spool")};
  WorkerProcesses processes_{config_};
  WorkerPool pool_{config_.limits, processes_, metrics_};
  std::unique_ptr<Gate> gate_;
  Certificates certificates_{config_};
  std::map<std::string, std::string> complaints_;
  std::unique_ptr<Tracer> tracer_;
  std::unique_ptr<DeviceMonitor> devices_;
  std::unique_ptr<Service> service_;
  std::unique_ptr<Listener> calls_;
  std::unique_ptr<Listener> probes_;
  std::unique_ptr<MetricsEndpoint> metrics_endpoint_;
  bool is_ready_ = false;
};

}  // namespace

Result<> RunServer(Config config) {
  WHITTLE_TRY(CheckSettings(config));
  config.limits = WHITTLE_TRY(FitToMachine(config.limits, MeasureResources(config.spool_dir)));
  ShieldProcess();
  // Operators send it after they rotate a file, which is read again in any case.
  std::signal(SIGHUP, SIG_IGN);
  // Each arena would keep its own peak of buffers, and malloc_trim gives back the top of the first one only.
  mallopt(M_ARENA_MAX, 1);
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
