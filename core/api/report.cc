#include "core/api/report.h"

#include <algorithm>

namespace whittle {

void Accumulate(std::vector<FoldStatistics>& totals, const FoldStatistics& more) {
  const auto same = std::ranges::find_if(totals, [&](const FoldStatistics& total) {
    return total.backend == more.backend && total.device_name == more.device_name;
  });
  if (same == totals.end()) {
    totals.push_back(more);
    return;
  }
  same->nodes += more.nodes;
  same->bytes += more.bytes;
  same->duration += more.duration;
}

void Accumulate(std::vector<PassTotal>& totals, const PassStatistics& run) {
  auto total = std::ranges::find(totals, run.pass_name, &PassTotal::pass_name);
  if (total == totals.end()) total = totals.insert(total, {.pass_name = run.pass_name});
  ++total->runs;
  total->duration += run.duration;
  total->nodes_removed += run.input.nodes - run.output.nodes;
  for (RuleStatistics& rule : total->rules) rule.declines.clear();
  for (const RuleStatistics& rule : run.rules) {
    auto same = std::ranges::find(total->rules, rule.rule_name, &RuleStatistics::rule_name);
    if (same == total->rules.end()) same = total->rules.insert(same, {.rule_name = rule.rule_name});
    same->applied += rule.applied;
    same->declines = rule.declines;
  }
  std::erase_if(total->rules, [](const RuleStatistics& rule) { return rule.applied == 0 && rule.declines.empty(); });
}

std::string_view Version() { return WHITTLE_VERSION; }

}  // namespace whittle
