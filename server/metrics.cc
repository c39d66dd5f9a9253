#include "server/metrics.h"

#include <absl/status/status.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "rpc/durations.h"
#include "rpc/flags.h"
#include "rpc/sandbox_parts.h"
#include "rpc/status.h"

namespace whittle::server {
namespace {

using prometheus::Counter, prometheus::Family, prometheus::Gauge, prometheus::Histogram, prometheus::MetricFamily;

// In the order of RestartCause.
constexpr auto kRestartCauses =
    std::to_array({"crashed", "cancelled", "time_limit", "memory_limit", "spool_limit", "device_failed"});

Histogram::BucketBoundaries SecondsBuckets() {
  return {0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000};
}

MetricFamily Reading(const char* name, const char* help, int64_t value) {
  prometheus::ClientMetric metric;
  metric.gauge.value = static_cast<double>(value);
  return {.name = name, .help = help, .type = prometheus::MetricType::Gauge, .metric = {metric}};
}

// These labels come from a worker, which must not be able to make series of its own.
void AddToKnown(Family<Counter>& family, const prometheus::Labels& labels, double amount) {
  if (family.Has(labels)) family.Add(labels).Increment(amount);
}

int64_t CountEntries(const char* folder) {
  std::error_code ignored;
  return std::ranges::distance(std::filesystem::directory_iterator(folder, ignored));
}

int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

MetricFamily Total(const char* name, const char* help, int64_t value) {
  prometheus::ClientMetric metric;
  metric.counter.value = static_cast<double>(value);
  return {.name = name, .help = help, .type = prometheus::MetricType::Counter, .metric = {metric}};
}

std::vector<MetricFamily> ReadingsOf(const Load& load) {
  return {
      Reading("whittle_active_calls", "Calls in progress, from upload to download.", load.calls),
      Reading("whittle_queued_jobs", "Uploaded jobs that wait for a worker.", load.queued_jobs),
      Reading("whittle_busy_workers", "Workers that are running a job.", load.busy_workers),
      Reading("whittle_ready_workers", "Workers that have started, busy or not.", load.ready_workers),
      Reading("whittle_spool_bytes", "Disk space that jobs hold.", load.spool_bytes),
      Reading("whittle_inline_bytes", "Memory that Optimize calls hold.", load.inline_bytes),
      Reading("whittle_open_connections", "Connections to the gRPC port.", load.connections),
      Reading("whittle_device_lost", "1 while a device that the server started with does not work.",
              load.is_device_lost ? 1 : 0),
      Total("whittle_dropped_log_lines_total", "Lines that were lost, since the log was not being read.",
            CountDroppedLogLines()),
      Reading("process_resident_memory_bytes", "Of the server process, without its workers.", ResidentBytes()),
      Reading("process_open_fds", "Of the server process.", CountEntries("/proc/self/fd")),
      Reading("process_threads", "Of the server process.", CountEntries("/proc/self/task")),
  };
}

}  // namespace

struct Metrics::Families {
  Family<Counter>& Counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }
  Family<Gauge>& Gauges(const char* name, const char* help) const {
    return prometheus::BuildGauge().Name(name).Help(help).Register(*registry);
  }
  Family<Histogram>& Histograms(const char* name, const char* help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }

  Counter& Calls(std::string_view method, const std::string& code, std::string_view reason) const {
    return calls.Add({{"method", std::string(method)}, {"code", code}, {"reason", std::string(reason)}});
  }

  // Every field is a stage.
  void AddStages(const log::v1::StageSeconds& stages) const {
    for (int i = 0; i < stages.GetDescriptor()->field_count(); ++i) {
      const auto* field = stages.GetDescriptor()->field(i);
      stage_seconds.Add({{"stage", std::string(field->name())}})
          .Increment(stages.GetReflection()->GetDouble(stages, field));
    }
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  Family<Counter>& calls = Counters("whittle_calls_total", "Finished calls, by method, status code and reason.");
  Family<Histogram>& call_seconds =
      Histograms("whittle_call_duration_seconds", "From a call's start to its end, by method.");
  Histogram& queue_seconds =
      Histograms("whittle_queue_wait_seconds", "From an upload's end until a worker takes the job.")
          .Add({}, SecondsBuckets());
  Family<Counter>& stage_seconds = Counters("whittle_stage_seconds_total", "Time spent in each stage of a call.");
  Family<Counter>& pass_seconds = Counters("whittle_pass_seconds_total", "Time spent in each pass.");
  Counter& received_bytes = Counters("whittle_received_bytes_total", "Bytes of uploaded files.").Add({});
  Counter& sent_bytes = Counters("whittle_sent_bytes_total", "Bytes of results.").Add({});
  Family<Counter>& folded_nodes = Counters("whittle_folded_nodes_total", "Nodes evaluated, by back end.");
  Counter& nodes_removed =
      Counters("whittle_nodes_removed_total", "Nodes that results have fewer than inputs.").Add({});
  Family<Counter>& device_seconds =
      Counters("whittle_device_busy_seconds_total", "Time spent evaluating, by back end.");
  Family<Counter>& conversions = Counters("whittle_conversions_total", "Results that were converted, by type.");
  Family<Counter>& quantizations = Counters("whittle_quantizations_total", "Results that were quantized, by type.");
  Counter& quantization_saved_bytes =
      Counters("whittle_quantization_saved_bytes_total", "Bytes that quantizing took off weights.").Add({});
  Family<Counter>& restarts = Counters("whittle_worker_restarts_total", "Workers that were replaced, by cause.");
};

// A series that first appears with a count of one shows no increase, so each starts at zero.
Metrics::Metrics() : families_(std::make_unique<Families>()) {
  for (const std::string_view method : {kInlineMethod, kStreamMethod}) {
    families_->call_seconds.Add({{"method", std::string(method)}}, SecondsBuckets());
    families_->Calls(method, "OK", "OK");
    for (int number = 0; number < static_cast<int>(Reason::kServerUnreachable); ++number) {
      const auto reason = static_cast<Reason>(number);
      if (reason == Reason::kDiskFull) continue;
      families_->Calls(method, absl::StatusCodeToString(static_cast<absl::StatusCode>(CodeOf(reason))), NameOf(reason));
    }
  }
  for (const char* cause : kRestartCauses) families_->restarts.Add({{"cause", cause}});
  for (const char* backend : {"cpu", "opencl", "onnxruntime"}) {
    families_->folded_nodes.Add({{"backend", backend}});
    families_->device_seconds.Add({{"backend", backend}});
  }
  for (const char* dtype : {"fp16", "bf16", "fp32"}) families_->conversions.Add({{"dtype", dtype}});
  for (const char* type : {"int8", "int4"}) families_->quantizations.Add({{"quantize", type}});
  families_->AddStages({});
}

Metrics::~Metrics() = default;

std::string Metrics::Render(const Load& load) const {
  std::vector<MetricFamily> all = families_->registry->Collect();
  all.append_range(ReadingsOf(load));
  return prometheus::TextSerializer().Serialize(all);
}

void Metrics::Describe(const v1::GetCapabilitiesResponse& capabilities) {
  families_->Gauges("whittle_build_info", "Always 1, with the version.")
      .Add({{"version", capabilities.version()}})
      .Set(1);
  families_->Gauges("whittle_spool_limit_bytes", "The value of --max-spool.")
      .Add({})
      .Set(static_cast<double>(capabilities.limits().spool_bytes()));
  Family<Gauge>& devices = families_->Gauges("whittle_device_info", "How many OpenCL devices have this name.");
  for (const v1::OpenClDevice& device : capabilities.devices()) {
    devices.Add({{"name", device.name()}, {"gpu", device.gpu() ? "true" : "false"}}).Increment();
  }
  for (const v1::Rewrite& rewrite : capabilities.rewrites())
    families_->pass_seconds.Add({{"pass", rewrite.pass_name()}});
  for (const char* pass : {"convert", "quantize"}) families_->pass_seconds.Add({{"pass", pass}});
  Family<Gauge>& sandbox =
      families_->Gauges("whittle_sandbox_enforced", "1 for each part of the sandbox that is in force.");
  for (const SandboxPart& part : PartsOf(capabilities.sandbox()))
    sandbox.Add({{"part", part.name}}).Set(part.is_enforced ? 1 : 0);
}

void Metrics::CountCall(const CallRecord& record) {
  families_->call_seconds.Add({{"method", record.method()}}, SecondsBuckets()).Observe(record.seconds());
  families_->AddStages(record.stages());
  families_->received_bytes.Increment(static_cast<double>(record.received_bytes()));
  families_->sent_bytes.Increment(static_cast<double>(record.sent_bytes()));
  families_->Calls(record.method(), record.code(), record.reason()).Increment();
}

void Metrics::CountPass(const v1::PassStatistics& pass) {
  AddToKnown(families_->pass_seconds, {{"pass", pass.pass_name()}}, SecondsOf(pass.duration()));
  for (const v1::FoldStatistics& fold : pass.folds()) {
    AddToKnown(families_->folded_nodes, {{"backend", fold.backend()}}, fold.nodes());
    AddToKnown(families_->device_seconds, {{"backend", fold.backend()}}, SecondsOf(fold.duration()));
  }
}

void Metrics::CountResult(const v1::Summary& summary) {
  families_->nodes_removed.Increment(static_cast<double>(summary.input().size().nodes()) -
                                     summary.output().size().nodes());
  if (summary.has_conversion())
    AddToKnown(families_->conversions, {{"dtype", ToFlagValue(summary.options().dtype())}}, 1);
  if (!summary.has_quantization()) return;
  AddToKnown(families_->quantizations, {{"quantize", ToFlagValue(summary.options().quantize())}}, 1);
  families_->quantization_saved_bytes.Increment(static_cast<double>(summary.quantization().input_bytes()) -
                                                static_cast<double>(summary.quantization().output_bytes()));
}

void Metrics::CountQueueWait(Duration wait) { families_->queue_seconds.Observe(SecondsOf(wait)); }

void Metrics::CountRestart(RestartCause cause) {
  families_->restarts.Add({{"cause", kRestartCauses.at(static_cast<size_t>(cause))}}).Increment();
}

}  // namespace whittle::server
