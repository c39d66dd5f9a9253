#include "core/interface/kept_values.h"

#include <fmt/format.h>

#include <map>
#include <ranges>

#include "core/base/text.h"

namespace whittle {

Result<> KeepValues(Model& model, std::span<const std::string> names) {
  if (names.empty()) return {};
  std::map<std::string_view, std::vector<const Value*>> by_name;
  for (const Graph* graph : GraphsUnder(model.graph(), Sealed::kInclude)) {
    std::vector<const Value*> values = graph->initializers();
    values.append_range(graph->inputs());
    for (const Node& node : graph->nodes()) values.append_range(node.outputs());
    for (const Value* value : values) {
      if (value != nullptr) by_name[value->name()].push_back(value);
    }
  }
  for (const std::string& name : names) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) {
      const std::vector<std::string_view> known(std::from_range, std::views::keys(by_name));
      const std::string hint =
          known.empty() ? "" : fmt::format("the nearest is {}, and ", Quoted(Nearest(name, known)));
      return Fail(Reason::kOptionInvalid,
                  fmt::format("the model has no value named {}; {}`whittle inspect --graph` lists them all",
                              Quoted(name), hint));
    }
    for (const Value* value : found->second) model.Pin(*value);
  }
  return {};
}

}  // namespace whittle
