#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "core/base/text.h"

namespace whittle::server {

using prometheus::Counter, prometheus::Family, prometheus::Gauge, prometheus::Histogram;

struct Metrics::Families {
  Family<Counter>& Counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }
  Family<Gauge>& Gauges(const char* name, const char* help) const {
    return prometheus::BuildGauge().Name(name).Help(help).Register(*registry);
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  Family<Counter>& calls =
      Counters("whittle_calls_total", "Finished calls, by method and by OK or the error's reason.");
  Family<Histogram>& call_seconds = prometheus::BuildHistogram()
                                        .Name("whittle_call_duration_seconds")
                                        .Help("From a call's start to its end, by method.")
                                        .Register(*registry);
  Family<Counter>& pass_seconds = Counters("whittle_pass_seconds_total", "Time spent in each pass.");
  Family<Counter>& folded_nodes = Counters("whittle_folded_nodes_total", "Nodes evaluated, by back end.");
  Counter& nodes_removed =
      Counters("whittle_nodes_removed_total", "Nodes that results have fewer than inputs.").Add({});
  Counter& restarts = Counters("whittle_worker_restarts_total", "Workers that died or were killed.").Add({});
  Gauge& queued_jobs = Gauges("whittle_queued_jobs", "Uploaded jobs that wait for a worker.").Add({});
  Gauge& busy_workers = Gauges("whittle_busy_workers", "Workers that are running a job.").Add({});
  Gauge& ready_workers = Gauges("whittle_ready_workers", "Workers that have started, busy or not.").Add({});
  std::unique_ptr<prometheus::Exposer> exposer;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  families_->Gauges("whittle_build_info", "Always 1, with the version.")
      .Add({{"version", std::string(Version())}})
      .Set(1);
}

Metrics::~Metrics() = default;

Result<int> Metrics::Expose(const std::string& address) {
  try {
    families_->exposer = std::make_unique<prometheus::Exposer>(address, 1);
  } catch (const std::exception&) {
    return Fail(Reason::kIoError, "cannot serve metrics on " + Quoted(address) +
                                      "; give --metrics-listen a free IP:PORT, or an empty value for no metrics");
  }
  families_->exposer->RegisterCollectable(families_->registry);
  return families_->exposer->GetListeningPorts().front();
}

void Metrics::CountCall(std::string_view method, const Result<>& outcome, Duration duration) {
  static const Histogram::BucketBoundaries kSeconds = {0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000};
  const std::string reason(outcome ? "OK" : NameOf(outcome.error().reason));
  families_->calls.Add({{"method", std::string(method)}, {"reason", reason}}).Increment();
  families_->call_seconds.Add({{"method", std::string(method)}}, kSeconds)
      .Observe(std::chrono::duration<double>(duration).count());
}

void Metrics::CountJob(const v1::Summary& summary) {
  for (const v1::PassTotal& pass : summary.passes()) {
    const double seconds = static_cast<double>(pass.duration().seconds()) + pass.duration().nanos() * 1e-9;
    families_->pass_seconds.Add({{"pass", pass.pass_name()}}).Increment(seconds);
  }
  for (const v1::FoldStatistics& fold : summary.folds()) {
    families_->folded_nodes.Add({{"backend", fold.backend()}}).Increment(fold.nodes());
  }
  families_->nodes_removed.Increment(summary.input().size().nodes() - summary.output().size().nodes());
}

void Metrics::CountWorkerRestart() { families_->restarts.Increment(); }

void Metrics::SetLoad(size_t queued_jobs, size_t busy_workers, size_t ready_workers) {
  families_->queued_jobs.Set(static_cast<double>(queued_jobs));
  families_->busy_workers.Set(static_cast<double>(busy_workers));
  families_->ready_workers.Set(static_cast<double>(ready_workers));
}

}  // namespace whittle::server
