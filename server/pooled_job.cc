#include "server/pooled_job.h"

#include <utility>

namespace whittle::server {

PooledJob::PooledJob(Assignment assignment, std::string caller, const std::shared_ptr<JobSpace>& space)
    : assignment_(std::move(assignment)), caller_(std::move(caller)), space_(space), turn_(Clock::now()) {
  constexpr int64_t kBytesPerMillisecond = 100'000;
  for (const v1::File& file : assignment_.request().files())
    turn_ += Milliseconds(file.size_bytes() / kBytesPerMillisecond);
}

int PooledJob::NoteAssigned() {
  const std::scoped_lock lock(mutex_);
  time_in_queue_ = since_queued_.elapsed();
  return ++assignments_;
}

void PooledJob::Post(Reply reply) {
  const std::scoped_lock lock(mutex_);
  waiting_bytes_ += static_cast<int64_t>(reply.ByteSizeLong());
  replies_.push_back(std::move(reply));
  posted_.notify_one();
}

std::optional<Reply> PooledJob::Take(Milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (!posted_.wait_for(lock, patience, [&] { return !replies_.empty(); })) return std::nullopt;
  Reply reply = std::move(replies_.front());
  replies_.pop_front();
  waiting_bytes_ -= static_cast<int64_t>(reply.ByteSizeLong());
  return reply;
}

bool PooledJob::has_replies() const {
  const std::scoped_lock lock(mutex_);
  return !replies_.empty();
}

Duration PooledJob::time_in_queue() const {
  const std::scoped_lock lock(mutex_);
  return time_in_queue_.value_or(since_queued_.elapsed());
}

}  // namespace whittle::server
