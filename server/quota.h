#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/base/error.h"

namespace whittle::server {

// A call, as quotas see it. Safe on any thread.
class Tenant {
 public:
  // By what a call would lose if it were evicted.
  enum class Phase : uint8_t { kUploading, kQueued, kDownloading, kRunning };

  explicit Tenant(std::string caller) : caller_(std::move(caller)) {}

  // Identity::key.
  const std::string& caller() const { return caller_; }

  Phase phase() const { return phase_; }
  void set_phase(Phase phase) { phase_ = phase; }

  // Tells the call to end with this error, and so to give back all that it holds.
  void Evict(const Error& cause);
  std::stop_token eviction() const { return eviction_.get_token(); }
  // Once it is evicted.
  const Error& cause() const { return cause_; }

 private:
  std::string caller_;
  std::atomic<Phase> phase_ = Phase::kUploading;
  std::once_flag once_;
  Error cause_;
  std::stop_source eviction_;
};

// An amount that calls share, such as bytes of disk. One caller may take all that is free. When that leaves another
// short of its equal part, calls of those who hold more than theirs are evicted. Safe on any thread.
class Quota {
 public:
  // One call's part, which starts at zero and is given back when this is destroyed.
  class Share {
   public:
    Share(Quota& quota, std::shared_ptr<Tenant> tenant);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    // False, with nothing changed, if growing would leave less than `spare` of the quota to others. It does not wait
    // for the calls that it evicts, so the limit may be passed for as long as they take to end.
    bool Resize(int64_t amount, int64_t spare = 0);

   private:
    friend class Quota;

    Quota& quota_;
    std::shared_ptr<Tenant> tenant_;
    int64_t amount_ = 0;
  };

  // No call is evicted once it is past `last_phase`.
  Quota(int64_t limit, Error eviction, Tenant::Phase last_phase = Tenant::Phase::kRunning)
      : limit_(limit), eviction_(std::move(eviction)), last_phase_(last_phase) {}

  int64_t limit() const { return limit_; }
  int64_t used() const;

 private:
  // Nothing if the share may not grow so.
  std::optional<std::vector<const Share*>> FindVictims(const Share& growing, int64_t growth, int64_t spare) const;

  int64_t limit_;
  Error eviction_;
  Tenant::Phase last_phase_;
  mutable std::mutex mutex_;
  std::list<const Share*> shares_;  // The newest first.
  int64_t used_ = 0;
};

}  // namespace whittle::server
