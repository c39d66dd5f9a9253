#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "core/api/report.h"
#include "server/config.h"
#include "server/spool.h"
#include "server/worker_protocol.h"

namespace whittle::server {

// A job on its way through the pool. The pool posts its worker's replies, and the call's thread takes them.
class PooledJob {
 public:
  PooledJob(Assignment assignment, std::string caller, const std::shared_ptr<JobSpace>& space);

  const Assignment& assignment() const { return assignment_; }
  // Identity::key.
  const std::string& caller() const { return caller_; }
  // The call owns it, since closing a large file takes too long for the pool's thread.
  std::shared_ptr<JobSpace> space() const { return space_.lock(); }
  // Of a caller's jobs, the one with the earliest turn runs next. A large job lets small ones pass, but not for ever.
  Clock::time_point turn() const { return turn_; }

  // In the queue, from 1. Zero while it is not there.
  int position() const { return position_; }
  void set_position(int position) { position_ = position; }

  // Notes that a worker has it, and returns how many have had it.
  int NoteAssigned();
  void Post(Reply reply);

  // Nothing if none comes in time. After the reply that EndsJob, no worker works on the job.
  std::optional<Reply> Take(Milliseconds patience);
  bool has_replies() const;
  // Of the replies that have not been taken.
  int64_t waiting_bytes() const { return waiting_bytes_; }
  Duration time_in_queue() const;

 private:
  Assignment assignment_;
  std::string caller_;
  std::weak_ptr<JobSpace> space_;
  Stopwatch since_queued_;
  Clock::time_point turn_;
  std::atomic<int> position_ = 0;
  std::atomic<int64_t> waiting_bytes_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Reply> replies_;
  std::optional<Duration> time_in_queue_;
  int assignments_ = 0;
};

}  // namespace whittle::server
