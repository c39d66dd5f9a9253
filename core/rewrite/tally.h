#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "core/base/report.h"
#include "core/ir/graph.h"
#include "core/rewrite/rule.h"

namespace whittle {

// Counts what the rules of one pass do.
class Tally {
 public:
  void Applied(const Rule& rule, int64_t times = 1);
  // A node counts once for each rule, however often it is visited, and not at all if it goes later.
  void Declined(const Rule& rule, const Node& node, std::string_view reason);

  int64_t total_applied() const { return total_applied_; }
  // By rule name.
  std::vector<RuleStatistics> Statistics() const;

 private:
  struct Refusal {
    const Node* node = nullptr;
    std::string_view reason;
  };
  struct Counts {
    int64_t applied = 0;
    std::map<size_t, Refusal> refusals;  // By node id.
  };

  std::map<std::string_view, Counts> rules_;
  int64_t total_applied_ = 0;
};

}  // namespace whittle
