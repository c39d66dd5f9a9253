#include "core/quantize/plan.h"

#include <ranges>

#include "core/base/cancellation.h"
#include "core/quantize/smoothing.h"

namespace whittle::quantize {

Plan::Plan(const Scheme& own_scheme, std::vector<Weight> own_weights)
    : scheme(own_scheme), weights(std::move(own_weights)), group_numbers(weights.size()), row_factors(weights.size()) {
  for (Weight& weight : weights) {
    if (!weight.is_kept() && FormsFor(weight, scheme).size() == 1)
      weight.kept_because = "its rows are too short to gain";
  }
  groups = GroupInputs(weights);
  absorbers.resize(groups.size());
  for (size_t number = 0; number < groups.size(); ++number) {
    for (const size_t weight : groups[number].weights) group_numbers[weight] = number;
  }
}

void Plan::MarkUnreached(std::span<const Magnitudes> ranges) {
  const auto has_run = [&](const Site& site) {
    const Graph& graph = *site.node->graph();
    return graph.owner() == nullptr || std::ranges::any_of(graph.nodes(), [&](const Node& node) {
             const Value* result = node.output(0);
             return result != nullptr && result->id() < ranges.size() && ranges[result->id()].count > 0;
           });
  };
  for (Weight& weight : weights) weight.is_unreached = std::ranges::none_of(weight.sites, has_run);
}

Result<> Plan::Analyse(const std::stop_token& stop_token) {
  const AbsorberFinder finder(weights);
  for (auto&& [group, absorber] : std::views::zip(groups, absorbers)) {
    WHITTLE_TRY(CheckNotCancelled(stop_token));
    if (group.samples.empty()) continue;
    const Rows rows = WHITTLE_TRY(ReadSamples(group));
    Weigh(rows, group);
    absorber = finder.Find(group);
    Smooth(rows, weights, scheme, /*is_free=*/absorber.has_value(), group);
    if (group.factors.empty()) absorber.reset();
    for (const Absorber& each : absorber.value_or(std::vector<Absorber>())) {
      if (each.weight) row_factors[*each.weight] = Inverses(group.factors);
    }
  }
  return {};
}

const InputGroup* Plan::GroupOf(size_t weight) const {
  return group_numbers[weight].transform([&](size_t number) { return &groups[number]; }).value_or(nullptr);
}

std::span<const float> Plan::ColumnFactorsOf(size_t weight) const {
  return GroupOf(weight) == nullptr ? std::span<const float>() : GroupOf(weight)->factors;
}

}  // namespace whittle::quantize
