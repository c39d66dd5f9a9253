#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/rewrite/pass_context.h"
#include "core/rewrite/rule.h"

namespace whittle {

// In the order in which they run. pipeline/schedule.cc says how often each does, and what it may add to the model.
enum class Phase : uint8_t {
  kPrepare,
  kSimplify,
  kMaterialize,
  kLower,  // For one target.
};

// One run of the driver over a group of rules, or one step on the whole graph.
struct Pass {
  std::string_view name;
  std::string_view description;
  Phase phase = Phase::kSimplify;
  std::vector<Rule> rules;
  // `rules` are those of its own that the request leaves on, and at least one.
  Result<> (*run)(PassContext& context, std::span<const Rule* const> rules) = nullptr;
  // The passes and rules whose work this pass finishes. Naming one in --skip or --only names this pass too.
  std::vector<std::string_view> finishes;
  // For a pass that lowers, and runs under this target alone.
  std::optional<Target> target;
};

// Null if the request has turned it off.
inline const Rule* RuleNamed(std::span<const Rule* const> rules, std::string_view name) {
  const auto found = std::ranges::find(rules, name, &Rule::name);
  return found == rules.end() ? nullptr : *found;
}

Pass DeadCodePass();
Pass FunctionsPass();
Pass LoopsPass();
Pass InterpretPass();
Pass CsePass();
Pass ShapeSubgraphsPass();
Pass LayoutPass();
Pass MaterializePass();
Pass TiePass();

}  // namespace whittle
