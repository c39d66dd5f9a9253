#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "core/base/error.h"
#include "server/metrics.h"
#include "server/worker_protocol.h"

namespace whittle::server {

// A job on its way through the pool. The pool posts its worker's replies, and the call's thread takes them.
class PooledJob {
 public:
  explicit PooledJob(Assignment assignment) : assignment_(std::move(assignment)) {}

  const Assignment& assignment() const { return assignment_; }
  void Post(Reply reply);
  // Nothing if none comes in time. After the reply that EndsJob, no worker touches the job's folder.
  std::optional<Reply> Take(std::chrono::milliseconds patience);

 private:
  Assignment assignment_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Reply> replies_;
};

// Long-lived worker processes, each with one job at a time, and the queue before them. One that dies
// fails its own job and is replaced. Safe on any thread.
class WorkerPool {
 public:
  WorkerPool(int size, Metrics& metrics);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // Waits for the first worker, and returns the rewrites and devices that it reports.
  Result<v1::GetCapabilitiesResponse> Start();

  std::shared_ptr<PooledJob> Submit(Assignment assignment);
  // Ends the job with a failure, unless it has ended. Its worker is killed.
  void Cancel(std::shared_ptr<PooledJob> job);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace whittle::server
