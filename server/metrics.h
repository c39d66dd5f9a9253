#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/api/report.h"
#include "server/log.h"
#include "whittle/v1/service.pb.h"

namespace whittle::server {

inline constexpr std::string_view kInlineMethod = "Optimize";
inline constexpr std::string_view kStreamMethod = "OptimizeStream";

// Why a worker was replaced.
enum class RestartCause : uint8_t { kCrashed, kCancelled, kTimeLimit, kMemoryLimit, kSpoolLimit, kDeviceFailed };

// What is read afresh for each scrape.
struct Load {
  int calls = 0;
  int queued_jobs = 0;
  int busy_workers = 0;
  int ready_workers = 0;
  int64_t spool_bytes = 0;
  int64_t inline_bytes = 0;
  int64_t connections = 0;
  bool is_device_lost = false;
};

// The server's Prometheus metrics. No label holds text from a caller or a model. Safe on any thread.
class Metrics {
 public:
  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  // In Prometheus's text format.
  std::string Render(const Load& load) const;

  void Describe(const v1::GetCapabilitiesResponse& capabilities);
  void CountCall(const CallRecord& record);
  void CountPass(const v1::PassStatistics& pass);
  void CountResult(const v1::Summary& summary);
  void CountQueueWait(Duration wait);
  void CountRestart(RestartCause cause);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace whittle::server
