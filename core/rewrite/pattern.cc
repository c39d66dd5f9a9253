#include "core/rewrite/pattern.h"

#include <span>

#include "core/base/error.h"
#include "core/ops/op_def.h"
#include "core/rewrite/matching.h"

namespace whittle::m {
namespace {

constexpr size_t kMaxOperands = 5;

// A value, and where it is consumed. The root of a pattern has no consumer.
struct Operand {
  const Value* value = nullptr;
  const Node* consumer = nullptr;
  size_t slot = 0;
};

}  // namespace

struct Pattern::Tree {
  enum class Kind : uint8_t { kTest, kCapture, kNode, kBoth, kAnyOf };

  Kind kind = Kind::kTest;
  std::vector<Pattern> children;
  std::function<bool(const Operand&)> test;
  const Var* var = nullptr;
  std::optional<Op> op;
  bool may_swap = false;
};

using Tree = Pattern::Tree;
using Kind = Tree::Kind;

// Backtracks over a list of goals that lives on the stack, so that an attempt which fails allocates nothing.
class Matcher {
 public:
  // `visit` says whether it wants further matches.
  static void Run(const Pattern& pattern, const Value* value, const std::function<bool(const Match&)>& visit) {
    Matcher matcher(visit);
    const Goal goal{.tree = &pattern.tree(), .operand = {.value = value}};
    matcher.Solve(&goal);
  }

 private:
  struct Goal {
    const Tree* tree = nullptr;
    Operand operand;
    const Goal* next = nullptr;
  };

  explicit Matcher(const std::function<bool(const Match&)>& visit) : visit_(visit) { current_.is_found_ = true; }

  void Solve(const Goal* goal) {
    if (is_done_) return;
    if (goal == nullptr) {
      is_done_ = !visit_(current_);
      return;
    }
    if (goal->operand.value == nullptr) return;
    const Tree& tree = *goal->tree;
    switch (tree.kind) {
      case Kind::kTest:
        if (tree.test(goal->operand)) Solve(goal->next);
        break;
      case Kind::kCapture:
        Capture(*goal);
        break;
      case Kind::kNode:
        Descend(*goal);
        break;
      case Kind::kBoth: {
        const Goal second{&tree.children[1].tree(), goal->operand, goal->next};
        const Goal first{&tree.children[0].tree(), goal->operand, &second};
        Solve(&first);
        break;
      }
      case Kind::kAnyOf:
        for (const Pattern& alternative : tree.children) {
          const Goal chosen{&alternative.tree(), goal->operand, goal->next};
          Solve(&chosen);
        }
    }
  }

  void Capture(const Goal& goal) {
    if (const Value* bound = current_.Lookup(*goal.tree->var)) {
      if (bound == goal.operand.value) Solve(goal.next);
      return;
    }
    current_.captures_.at(current_.count_++) = {goal.tree->var, goal.operand.value};
    Solve(goal.next);
    --current_.count_;
  }

  void Descend(const Goal& goal) {
    const Node* node = goal.operand.value->producer();
    if (node == nullptr || (goal.tree->op && goal.tree->op != node->op())) return;
    SolveOperands(goal, *node, /*swaps=*/false);
    if (goal.tree->may_swap && node->input(0) != node->input(1)) SolveOperands(goal, *node, /*swaps=*/true);
  }

  void SolveOperands(const Goal& goal, const Node& node, bool swaps) {
    std::array<Goal, kMaxOperands> goals;
    const Goal* next = goal.next;
    for (size_t i = goal.tree->children.size(); i-- > 0;) {
      const size_t slot = swaps ? 1 - i : i;
      goals.at(i) = {&goal.tree->children[i].tree(), {node.input(slot), &node, slot}, next};
      next = &goals.at(i);
    }
    Solve(next);
  }

  const std::function<bool(const Match&)>& visit_;
  Match current_;
  bool is_done_ = false;
};

namespace {

Pattern Test(std::function<bool(const Operand&)> test) { return Pattern(Tree{.test = std::move(test)}); }

Pattern Both(const Pattern& first, const Pattern& second) {
  return Pattern(Tree{.kind = Kind::kBoth, .children = {first, second}});
}

Pattern WithSwapping(const Pattern& node, bool may_swap) {
  Tree tree = node.tree();
  WHITTLE_CHECK(tree.kind == Kind::kNode && tree.children.size() == 2);
  tree.may_swap = may_swap;
  return Pattern(std::move(tree));
}

std::optional<double> ScalarIn(const Operand& operand) {
  return operand.consumer == nullptr ? std::nullopt : ScalarOperand(*operand.consumer, operand.slot);
}

}  // namespace

Pattern::Pattern(const Var& var) : Pattern(Tree{.kind = Kind::kCapture, .var = &var}) {}

Pattern::Pattern(Tree tree) : tree_(std::make_shared<const Tree>(std::move(tree))) {}

Pattern Any() {
  return Test([](const Operand& /*operand*/) { return true; });
}

Pattern OutputOf(std::optional<Op> op, std::vector<Pattern> operands) {
  WHITTLE_CHECK(operands.size() <= kMaxOperands);
  const bool may_swap = op && operands.size() == 2 && ops::HasTrait(*op, ops::Trait::kCommutative);
  return Pattern(Tree{.kind = Kind::kNode, .children = std::move(operands), .op = op, .may_swap = may_swap});
}

Pattern InOrder(const Pattern& node) { return WithSwapping(node, false); }

Pattern EitherOrder(const Pattern& node) { return WithSwapping(node, true); }

Pattern AnyOf(std::vector<Pattern> alternatives) {
  return Pattern(Tree{.kind = Kind::kAnyOf, .children = std::move(alternatives)});
}

Pattern Bind(const Var& var, const Pattern& pattern) { return Both(pattern, var); }

Pattern Passing(const Pattern& pattern, std::function<bool(const Value&)> test) {
  return Both(pattern, Test([test = std::move(test)](const Operand& operand) { return test(*operand.value); }));
}

Pattern OneUse(const Pattern& pattern) {
  return Both(Test([](const Operand& operand) { return SoleProducer(operand.value) != nullptr; }), pattern);
}

Pattern Uses(size_t count, const Pattern& pattern) {
  return Both(Test([count](const Operand& operand) { return operand.value->use_count() == count; }), pattern);
}

Pattern Dynamic(const Pattern& pattern) {
  return Both(Test([](const Operand& operand) { return !operand.value->is_constant(); }), pattern);
}

Pattern Scalar(const Var& var) {
  return Bind(var, Test([](const Operand& operand) { return ScalarIn(operand).has_value(); }));
}

Pattern Scalar(double number) {
  return Test([number](const Operand& operand) { return ScalarIn(operand) == number; });
}

Pattern Filled(double number) {
  return Test([number](const Operand& operand) { return ops::FillOf(operand.value) == number; });
}

const Value* Match::Lookup(const Var& var) const {
  for (const auto& [name, value] : std::span(captures_).first(count_)) {
    if (name == &var) return value;
  }
  return nullptr;
}

const Value& Match::operator[](const Var& var) const {
  const Value* value = Lookup(var);
  WHITTLE_CHECK(value != nullptr);
  return *value;
}

const Node& Match::node(const Var& var) const {
  const Node* producer = (*this)[var].producer();
  WHITTLE_CHECK(producer != nullptr);
  return *producer;
}

double Match::number(const Var& var) const {
  const std::optional<double> fill = ops::FillOf(&(*this)[var]);
  WHITTLE_CHECK(fill.has_value());
  return fill.value_or(0);
}

std::vector<Match> Matches(const Pattern& pattern, const Value* value) {
  std::vector<Match> matches;
  Matcher::Run(pattern, value, [&](const Match& match) {
    matches.push_back(match);
    return true;
  });
  return matches;
}

Match Find(const Pattern& pattern, const Value* value) {
  Match first;
  Matcher::Run(pattern, value, [&](const Match& match) {
    first = match;
    return false;
  });
  return first;
}

}  // namespace whittle::m
