#include "server/quota.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace whittle::server {

void Tenant::Evict(const Error& cause) {
  std::call_once(once_, [&] { cause_ = cause; });
  eviction_.request_stop();
}

Quota::Share::Share(Quota& quota, std::shared_ptr<Tenant> tenant) : quota_(quota), tenant_(std::move(tenant)) {
  const std::scoped_lock lock(quota_.mutex_);
  quota_.shares_.push_front(this);
}

Quota::Share::~Share() {
  const std::scoped_lock lock(quota_.mutex_);
  quota_.used_ -= amount_;
  quota_.shares_.remove(this);
}

bool Quota::Share::Resize(int64_t amount, int64_t spare) {
  const std::scoped_lock lock(quota_.mutex_);
  const int64_t growth = amount - amount_;
  if (growth > 0 && growth > quota_.limit_ - spare - quota_.used_) {
    const auto victims = quota_.FindVictims(*this, growth, spare);
    if (!victims) return false;
    for (const Share* victim : *victims) victim->tenant_->Evict(quota_.eviction_);
  }
  quota_.used_ += growth;
  amount_ = amount;
  return true;
}

std::optional<std::vector<const Quota::Share*>> Quota::FindVictims(const Share& growing, int64_t growth,
                                                                   int64_t spare) const {
  struct Holding {
    int64_t amount = 0;
    std::vector<const Share*> shares;
  };
  const std::string& caller = growing.tenant_->caller();
  std::map<std::string_view, Holding> holdings = {{caller, {.amount = growth}}};
  int64_t lack = growth + spare - limit_;
  for (const Share* share : shares_) {
    if (share->amount_ == 0 || share->tenant_->eviction().stop_requested()) continue;
    Holding& holding = holdings[share->tenant_->caller()];
    holding.amount += share->amount_;
    if (share->tenant_->phase() <= last_phase_) holding.shares.push_back(share);
    lack += share->amount_;
  }
  const int64_t equal_part = limit_ / std::ssize(holdings);
  if (growing.tenant_->eviction().stop_requested() || holdings[caller].amount > equal_part) return std::nullopt;
  std::vector<const Share*> victims;
  while (lack > 0) {
    const auto evictable = [](const auto& each) { return each.second.shares.empty() ? 0 : each.second.amount; };
    Holding& most = std::ranges::max_element(holdings, {}, evictable)->second;
    if (most.amount <= equal_part || most.shares.empty()) return std::nullopt;
    // Of those in the earliest phase: the newest that is enough, or else the largest.
    const auto victim = std::ranges::max_element(most.shares, {}, [&](const Share* share) {
      return std::pair(-std::to_underlying(share->tenant_->phase()), std::min(share->amount_, lack));
    });
    victims.push_back(*victim);
    most.amount -= (*victim)->amount_;
    lack -= (*victim)->amount_;
    most.shares.erase(victim);
  }
  return victims;
}

int64_t Quota::used() const {
  const std::scoped_lock lock(mutex_);
  return used_;
}

}  // namespace whittle::server
