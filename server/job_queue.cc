#include "server/job_queue.h"

#include <algorithm>
#include <ranges>

namespace whittle::server {

void JobQueue::Add(std::shared_ptr<PooledJob> job) {
  Line& line = lines_[job->caller()];
  if (line.jobs.empty()) line.waits_since = ++ticks_;
  const auto place = std::ranges::upper_bound(line.jobs, job->turn(), {}, &PooledJob::turn);
  line.jobs.insert(place, std::move(job));
  order_.reset();
}

bool JobQueue::Remove(const std::shared_ptr<PooledJob>& job) {
  const auto line = lines_.find(job->caller());
  if (line == lines_.end() || std::erase(line->second.jobs, job) == 0) return false;
  if (line->second.jobs.empty() && line->second.running == 0) lines_.erase(line);
  job->set_position(0);
  order_.reset();
  return true;
}

void JobQueue::NoteStart(const std::string& caller) { SendToBack(caller, 1); }

// So a caller that came meanwhile waits for this job, and for no other.
void JobQueue::NoteEnd(const std::string& caller) { SendToBack(caller, -1); }

void JobQueue::SendToBack(const std::string& caller, int more_running) {
  Line& line = lines_[caller];
  line.running += more_running;
  line.waits_since = ++ticks_;
  if (line.jobs.empty() && line.running == 0) lines_.erase(caller);
  order_.reset();
}

const JobQueue::Jobs& JobQueue::InOrder() {
  if (order_) return *order_;
  std::map<std::pair<int64_t, int64_t>, std::shared_ptr<PooledJob>> by_round;
  for (const Line& line : std::views::values(lines_)) {
    for (const auto& [place, job] : std::views::enumerate(line.jobs))
      by_round[{line.running + place, line.waits_since}] = job;
  }
  Jobs& order = order_.emplace(std::from_range, std::views::values(by_round));
  for (const auto& [place, job] : std::views::enumerate(order)) job->set_position(static_cast<int>(place) + 1);
  return order;
}

}  // namespace whittle::server
