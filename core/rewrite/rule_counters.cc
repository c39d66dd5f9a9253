#include "core/rewrite/rule_counters.h"

#include <algorithm>

namespace whittle {

void RuleCounters::Applied(const Rule& rule, int64_t times) {
  rules_[rule.name].applied += times;
  total_applied_ += times;
}

void RuleCounters::Declined(const Rule& rule, const Node& node, const Refusal& refusal) {
  rules_[rule.name].declined.insert_or_assign(node.id(), DeclinedNode{.node = &node, .refusal = refusal});
}

std::vector<RuleStatistics> RuleCounters::Statistics() const {
  std::vector<RuleStatistics> statistics;
  for (const auto& [name, counts] : rules_) {
    RuleStatistics rule{.rule_name = std::string(name), .applied = counts.applied};
    for (const auto& [id, declined] : counts.declined) {
      if (declined.node->graph() == nullptr) continue;
      auto same = std::ranges::find(rule.declines, declined.refusal, &DeclineStatistics::refusal);
      if (same == rule.declines.end()) {
        same = rule.declines.insert(same, {.refusal = declined.refusal, .example_node = Describe(*declined.node)});
      }
      ++same->count;
    }
    if (rule.applied > 0 || !rule.declines.empty()) statistics.push_back(std::move(rule));
  }
  return statistics;
}

}  // namespace whittle
