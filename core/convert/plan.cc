#include "core/convert/plan.h"

#include <algorithm>
#include <set>

#include "core/convert/hazard_sources.h"
#include "core/convert/min_cut.h"

namespace whittle::convert {
namespace {

using Id = TypeGroups::Id;

constexpr int64_t kCastCost = 1;
// No saving in Casts is worth a layer in float32, and no number of layers is worth breaking a hold.
constexpr int64_t kLayerCost = int64_t{1} << 10;
constexpr int64_t kForbidden = int64_t{1} << 36;

std::vector<const char*> ReasonsByGroup(const TypeGroups& groups, const Holds& holds) {
  std::vector<const char*> reasons(groups.count());
  const auto hold = [&](Id group, const char* reason) {
    if (group > TypeGroups::kEither && reasons[group] == nullptr) reasons[group] = reason;
  };
  for (const Value* value : groups.values()) hold(groups.Of(*value), holds.On(*value));
  for (const Value* value : groups.values()) {
    for (const Use& use : value->uses()) hold(groups.Of(use), holds.On(*value));
  }
  for (const Node* node : groups.nodes()) hold(groups.Of(*node), holds.On(*node));
  return reasons;
}

// The groups that meet in a value, which takes one Cast unless all have the same type. The Casts at a model's inputs
// and outputs come with the request, and do not count.
std::set<Id> GroupsAround(const Value& value, const TypeGroups& groups) {
  std::set<Id> around;
  if (groups.Of(value) == TypeGroups::kEither) return around;
  if (value.role() != Value::Role::kInput || value.graph()->owner() != nullptr) around.insert(groups.Of(value));
  for (const Use& use : value.uses()) {
    if (use.user().op() != Op::kReturn || use.user().graph()->owner() != nullptr) around.insert(groups.Of(use));
  }
  around.erase(TypeGroups::kEither);
  return around;
}

// Two more vertices stand for "one of them is converted" and "all of them are".
void AddCastCost(const std::set<Id>& around, size_t& vertices, std::vector<CutCost>& costs) {
  if (around.size() < 2) return;
  const size_t any = vertices++;
  const size_t all = vertices++;
  costs.push_back({any, all, kCastCost});
  for (const Id group : around) {
    costs.push_back({group, any, kForbidden});
    costs.push_back({all, group, kForbidden});
  }
}

}  // namespace

Plan PlanFewestCasts(const TypeGroups& groups, const Holds& holds) {
  Plan plan{.reasons = ReasonsByGroup(groups, holds)};
  size_t vertices = groups.count();
  std::vector<CutCost> costs;
  for (Id group = 0; group < groups.count(); ++group) {
    if (plan.reasons[group] != nullptr) costs.push_back({group, TypeGroups::kKept, kForbidden});
  }
  for (const Node* node : groups.nodes()) {
    const bool is_layer = ops::IsProduct(*node) || std::ranges::any_of(node->inputs(), IsWeight);
    if (is_layer && groups.Of(*node) != TypeGroups::kKept)
      costs.push_back({TypeGroups::kConverted, groups.Of(*node), kLayerCost});
  }
  for (const Value* value : groups.values()) AddCastCost(GroupsAround(*value, groups), vertices, costs);
  plan.converts = MinimumCut(vertices, costs, TypeGroups::kConverted, TypeGroups::kKept);
  return plan;
}

Plan PlanAll(const TypeGroups& groups, const Holds& holds) {
  Plan plan{.reasons = ReasonsByGroup(groups, holds)};
  for (Id group = 0; group < groups.count(); ++group)
    plan.converts.push_back(group != TypeGroups::kKept && plan.reasons[group] == nullptr);
  return plan;
}

}  // namespace whittle::convert
