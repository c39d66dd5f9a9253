#include "core/convert/summarize.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace whittle::convert {
namespace {

// So that a summary fits one message.
constexpr size_t kMaxEntries = 2000;

class RegionFinder {
 public:
  RegionFinder(const TypeGroups& groups, const Plan& plan, const ValueRanges& ranges)
      : groups_(groups), plan_(plan), ranges_(ranges) {
    for (const Node* node : groups.nodes()) {
      if (!plan.converts[groups.Of(*node)]) unvisited_.insert(node);
    }
  }

  // Nothing if the node is converted, or in a region that was given before.
  std::optional<KeptRegion> RegionOf(const Node& start) {
    std::vector<const Node*> nodes = Flood(start);
    if (nodes.empty()) return std::nullopt;
    // A product's reason matters most.
    std::ranges::sort(nodes, {}, [](const Node* node) { return std::pair(!ops::IsProduct(*node), node->id()); });
    KeptRegion region{.nodes = std::ssize(nodes)};
    for (const Node* node : nodes) Add(*node, region);
    if (region.reasons.empty()) {
      region.reasons.emplace_back("converting it would only add Casts");
      region.example_node = Describe(start);
    }
    return region;
  }

 private:
  std::vector<const Node*> Flood(const Node& start) {
    std::vector<const Node*> nodes;
    for (std::vector open = {&start}; !open.empty();) {
      const Node* node = open.back();
      open.pop_back();
      if (unvisited_.erase(node) == 0) continue;
      nodes.push_back(node);
      for (const Value* input : node->inputs()) {
        if (input != nullptr && input->dtype() == groups_.change().from) open.push_back(input->producer());
      }
      for (const Value* output : node->outputs()) {
        if (output == nullptr || output->dtype() != groups_.change().from) continue;
        for (const Use& use : output->uses()) open.push_back(&use.user());
      }
    }
    return nodes;
  }

  void Add(const Node& node, KeptRegion& region) const {
    region.products += ops::IsProduct(node) ? 1 : 0;
    const Magnitudes* magnitudes = node.output(0) == nullptr ? nullptr : ranges_.Of(*node.output(0));
    if (magnitudes != nullptr) region.largest = std::max<double>(region.largest, magnitudes->largest);
    const char* reason =
        groups_.Of(node) == TypeGroups::kKept ? groups_.WhyKept(node) : plan_.reasons[groups_.Of(node)];
    if (reason == nullptr || std::ranges::contains(region.reasons, reason)) return;
    if (region.reasons.empty()) region.example_node = Describe(node);
    region.reasons.emplace_back(reason);
  }

  const TypeGroups& groups_;
  const Plan& plan_;
  const ValueRanges& ranges_;
  std::unordered_set<const Node*> unvisited_;
};

}  // namespace

Conversion Summarize(const TypeGroups& groups, const Plan& plan, const ValueRanges& ranges,
                     const Rescalings& rescalings) {
  Conversion conversion;
  RegionFinder finder(groups, plan, ranges);
  for (const Node* node : groups.nodes()) {
    const bool converts = plan.converts[groups.Of(*node)];
    ++(converts ? conversion.converted_nodes : conversion.kept_nodes);
    if (auto region = conversion.regions.size() < kMaxEntries ? finder.RegionOf(*node) : std::nullopt)
      conversion.regions.push_back(std::move(*region));
    if (!ops::IsProduct(*node)) continue;
    ++(converts ? conversion.converted_products : conversion.kept_products);
    const int exponent = rescalings.contains(node->id()) ? rescalings.at(node->id()) : 0;
    conversion.rescaled_products += converts && rescalings.contains(node->id()) ? 1 : 0;
    const Magnitudes* magnitudes = node->output(0) == nullptr ? nullptr : ranges.Of(*node->output(0));
    if (magnitudes == nullptr || conversion.layers.size() >= kMaxEntries) continue;
    conversion.layers.push_back({.node = Describe(*node),
                                 .largest = std::ldexp(double{magnitudes->largest}, -exponent),
                                 .mean = std::ldexp(magnitudes->mean(), -exponent),
                                 .is_converted = converts,
                                 .scale_exponent = exponent});
  }
  return conversion;
}

}  // namespace whittle::convert
