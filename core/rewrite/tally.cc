#include "core/rewrite/tally.h"

#include <algorithm>

namespace whittle {

void Tally::Applied(const Rule& rule, int64_t times) {
  rules_[rule.name].applied += times;
  total_applied_ += times;
}

void Tally::Declined(const Rule& rule, const Node& node, std::string_view reason) {
  rules_[rule.name].refusals[node.id()] = {.node = &node, .reason = reason};
}

std::vector<RuleStatistics> Tally::Statistics() const {
  std::vector<RuleStatistics> statistics;
  for (const auto& [name, counts] : rules_) {
    RuleStatistics rule{.rule_name = std::string(name), .applied = counts.applied};
    for (const auto& [id, refusal] : counts.refusals) {
      if (refusal.node->graph() == nullptr) continue;
      auto same = std::ranges::find(rule.declines, refusal.reason, &DeclineStatistics::reason);
      if (same == rule.declines.end()) {
        same = rule.declines.insert(same,
                                    {.reason = std::string(refusal.reason), .example_node = Describe(*refusal.node)});
      }
      ++same->count;
    }
    if (rule.applied > 0 || !rule.declines.empty()) statistics.push_back(std::move(rule));
  }
  return statistics;
}

}  // namespace whittle
