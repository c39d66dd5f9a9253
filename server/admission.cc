#include "server/admission.h"

#include <fmt/format.h>

namespace whittle::server {

Result<Admission::Ticket> Admission::Admit() {
  const std::scoped_lock lock(mutex_);
  if (is_draining_) return Fail(Reason::kDraining, "the server is shutting down; try again");
  if (in_progress_ >= workers_ + queue_length_) {
    return Fail(
        Reason::kQueueFull,
        fmt::format(
            "the server's workers are busy and its queue is full (--workers {}, --queue-length {}); try again shortly",
            workers_, queue_length_));
  }
  ++in_progress_;
  return Ticket(this, Release);
}

void Admission::Close() {
  const std::scoped_lock lock(mutex_);
  is_draining_ = true;
}

void Admission::WaitUntilIdle(std::chrono::seconds patience) {
  std::unique_lock lock(mutex_);
  released_.wait_for(lock, patience, [&] { return in_progress_ == 0; });
}

void Admission::Release(Admission* admission) {
  const std::scoped_lock lock(admission->mutex_);
  --admission->in_progress_;
  admission->released_.notify_all();
}

}  // namespace whittle::server
