#include "core/rewrite/driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "core/base/cancellation.h"
#include "core/rewrite/committer.h"

namespace whittle {
namespace {

// First in, first out, and no node twice.
class Worklist {
 public:
  void Push(const Node* node) {
    if (node->graph() != nullptr && node->op() == Op::kReturn) node = node->graph()->owner();
    if (node == nullptr) return;
    is_queued_.resize(std::max(is_queued_.size(), node->id() + 1));
    if (!is_queued_[node->id()]) queue_.push_back(node);
    is_queued_[node->id()] = true;
  }

  void Push(const std::vector<const Node*>& nodes) {
    for (const Node* node : nodes) Push(node);
  }

  // Null when it is empty. Skips what has been erased meanwhile, and what may not be touched.
  const Node* Pop() {
    while (!queue_.empty()) {
      const Node* node = queue_.front();
      queue_.pop_front();
      is_queued_[node->id()] = false;
      if (node->graph() != nullptr && !node->graph()->is_sealed()) return node;
    }
    return nullptr;
  }

 private:
  std::deque<const Node*> queue_;
  std::vector<bool> is_queued_;
};

class Driver {
 public:
  Driver(PassContext& context, std::span<const Rule* const> rules) : context_(context), rules_by_op_(ops::OpCount()) {
    for (const Rule* rule : rules) {
      for (size_t op = 0; op < rules_by_op_.size(); ++op) {
        if (rule->roots.empty() || std::ranges::contains(rule->roots, static_cast<Op>(op)))
          rules_by_op_[op].push_back(rule);
      }
    }
  }

  Result<> Run() {
    const std::vector<const Node*> nodes = NodesUnder(context_.model.graph(), Sealed::kSkip);
    // Every rule makes the graph simpler, so only a bug reaches this.
    const int64_t max_rewrites = 1000 + 16 * std::ssize(nodes);
    worklist_.Push(nodes);
    while (const Node* node = worklist_.Pop()) {
      WHITTLE_TRY(CheckNotCancelled(context_.stop_token));
      WHITTLE_TRY(Visit(*node));
      if (context_.counters().total_applied() > max_rewrites) {
        WarnOfCycle();
        break;
      }
    }
    return {};
  }

 private:
  Result<> Visit(const Node& node) {
    if (node.is_stale()) worklist_.Push(WHITTLE_TRY(context_.inference.Refresh(node)));
    if (!node.is_needed()) return {};
    for (const Rule* rule : rules_by_op_[static_cast<size_t>(node.op())]) {
      try {
        if (WHITTLE_TRY(Try(*rule, node))) break;
      } catch (const BrokenInvariant& broken) {
        throw BrokenInvariant(fmt::format("in rule {}, {}", rule->name, broken.what()));
      }
    }
    return {};
  }

  Result<bool> Try(const Rule& rule, const Node& node) {
    Patch patch(context_, node);
    const Touched touched = WHITTLE_TRY(Commit(patch, rule.apply(node, patch), rule));
    if (touched) worklist_.Push(*touched);
    return touched.has_value();
  }

  void WarnOfCycle() const {
    const RuleStatistics busiest = std::ranges::max(context_.counters().Statistics(), {}, &RuleStatistics::applied);
    context_.observer.OnWarning(
        {.code = "NOT_CONVERGED",
         .message =
             fmt::format("a pass was stopped because rule {} kept firing; the result is valid", busiest.rule_name)});
  }

  PassContext& context_;
  std::vector<std::vector<const Rule*>> rules_by_op_;
  Worklist worklist_;
};

}  // namespace

Result<> RunRules(PassContext& context, std::span<const Rule* const> rules) { return Driver(context, rules).Run(); }

}  // namespace whittle
