#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "core/api/report.h"
#include "core/ir/graph.h"
#include "core/rewrite/rule.h"

namespace whittle {

// Counts what the rules of one pass do.
class RuleCounters {
 public:
  void Applied(const Rule& rule, int64_t times = 1);
  // A node counts once for each rule, however often it is visited, and not at all if it goes later.
  void Declined(const Rule& rule, const Node& node, const Refusal& refusal);

  int64_t total_applied() const { return total_applied_; }
  // By rule name.
  std::vector<RuleStatistics> Statistics() const;

 private:
  struct DeclinedNode {
    const Node* node;
    Refusal refusal;
  };
  struct Counts {
    int64_t applied = 0;
    std::map<size_t, DeclinedNode> declined;  // By node id.
  };

  std::map<std::string_view, Counts> rules_;
  int64_t total_applied_ = 0;
};

}  // namespace whittle
