#include "core/convert/named_holds.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/ir/values.h"

namespace whittle::convert {
namespace {

// False if nothing matches.
bool HoldMatches(const Graph& graph, const std::string& pattern, Holds& holds) {
  constexpr const char* kReason = "--keep-precision names it";
  std::vector<const Value*> values = ValuesUnder(graph);
  std::erase_if(values, [&](const Value* value) { return !MatchesPattern(pattern, value->name()); });
  for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
    if (MatchesPattern(pattern, graph.ports()[slot].name)) values.push_back(graph.return_node().input(slot));
  }
  for (const Value* value : values)
    value->producer() != nullptr ? holds.Add(*value->producer(), kReason) : holds.Add(*value, kReason);
  std::vector<const Node*> nodes = NodesUnder(graph, Sealed::kSkip);
  std::erase_if(nodes, [&](const Node* node) {
    return !MatchesPattern(pattern, node->operation().name) && pattern != node->op_type();
  });
  for (const Node* node : nodes) holds.Add(*node, kReason);
  return !values.empty() || !nodes.empty();
}

}  // namespace

Result<> HoldNamed(const Model& model, std::span<const std::string> patterns, Holds& holds) {
  for (const std::string& pattern : patterns) {
    if (HoldMatches(model.graph(), pattern, holds)) continue;
    Holds unused;
    const std::string wider = "*" + pattern + "*";
    return Fail(
        Reason::kOptionInvalid,
        fmt::format("no node, operator, value or weight of the optimized model is named {}; {}", Quoted(pattern),
                    HoldMatches(model.graph(), wider, unused)
                        ? "try " + Quoted(wider)
                        : "if a rewrite has merged it, name its layer with a wildcard, or give --keep for its result"));
  }
  return {};
}

std::set<std::string> UnnamedInterface(const Graph& graph, std::span<const std::string> patterns) {
  std::set<std::string> names;
  for (const Value* input : graph.inputs()) names.insert(input->name());
  for (const Port& port : graph.ports()) names.insert(port.name);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) { return MatchesPattern(pattern, name); });
  });
  return names;
}

}  // namespace whittle::convert
