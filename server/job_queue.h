#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/pooled_job.h"

namespace whittle::server {

// The jobs that wait for a worker. Callers take turns: the one with the fewest running jobs goes first, and among
// equals the one that has waited longest since its last turn.
class JobQueue {
 public:
  using Jobs = std::vector<std::shared_ptr<PooledJob>>;

  void Add(std::shared_ptr<PooledJob> job);
  // False if it is not here.
  bool Remove(const std::shared_ptr<PooledJob>& job);

  // Each start must be followed by an end.
  void NoteStart(const std::string& caller);
  void NoteEnd(const std::string& caller);

  // In the order in which they would start, if no job ended meanwhile. Each is told its position.
  const Jobs& InOrder();

 private:
  struct Line {
    Jobs jobs;  // By their turns.
    int running = 0;
    int64_t waits_since = 0;
  };

  void SendToBack(const std::string& caller, int more_running);

  std::map<std::string, Line> lines_;
  int64_t ticks_ = 0;
  std::optional<Jobs> order_;
};

}  // namespace whittle::server
