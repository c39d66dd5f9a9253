#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/report.h"
#include "whittle/v1/report.pb.h"

namespace whittle::server {

// The server's Prometheus metrics. No label holds text from a caller or a model. Safe on any thread.
class Metrics {
 public:
  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  // Serves /metrics, and returns the port.
  Result<int> Expose(const std::string& address);

  void CountCall(std::string_view method, const Result<>& outcome, Duration duration);
  void CountJob(const v1::Summary& summary);
  void CountWorkerRestart();
  void SetLoad(size_t queued_jobs, size_t busy_workers, size_t ready_workers);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace whittle::server
