#pragma once

#include <memory>

#include "core/base/error.h"
#include "server/config.h"
#include "server/metrics.h"
#include "server/pooled_job.h"
#include "server/worker_process.h"

namespace whittle::server {

struct PoolState {
  int queued_jobs = 0;
  int busy_workers = 0;
  int ready_workers = 0;
  // False while no worker lives and new ones keep failing to start.
  bool can_work = true;
};

// Worker processes, each with one job at a time, and the queue before them. A worker belongs to the caller of its first
// job for the rest of its life, so that no memory passes between callers, and a fresh one is kept ready. One that dies,
// or passes a job's limits, fails its own job and is replaced. Safe on any thread.
class WorkerPool {
 public:
  WorkerPool(const Limits& limits, WorkerProcesses& processes, Metrics& metrics);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // Waits for the first worker, and returns the rewrites and devices that it reports.
  Result<v1::GetCapabilitiesResponse> Start();

  // Each job gets exactly one reply that EndsJob.
  void Submit(std::shared_ptr<PooledJob> job);
  // Ends the job within a fraction of a second.
  void Cancel(std::shared_ptr<PooledJob> job);

  // Replaces the workers, each once it is idle. Their drivers may remember a device as gone.
  void Refresh();

  // Sends away the jobs that wait, and those that come later.
  void Drain();
  // Sends away the running jobs too.
  void Abandon();

  PoolState state() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace whittle::server
