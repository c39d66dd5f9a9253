#include "core/job/explain.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "core/onnx/onnx_schemas.h"

namespace whittle {
namespace {

// As in "--dim batch=SIZE,seq=SIZE". Where no dimension has a name, only a whole shape can be given.
std::string FlagThatFixesSizes(const Graph& graph) {
  constexpr size_t kMaxNames = 4;
  std::vector<std::string> settings;
  bool has_nameless = false;
  for (const Value* input : graph.inputs()) {
    has_nameless |= input->type().is_tensor() && input->shape() == nullptr;
    for (const Dim& dim : input->shape() == nullptr ? Shape() : *input->shape()) {
      const std::string setting = Printable(dim.declared_name(), 40) + "=SIZE";
      has_nameless |= !dim.number() && dim.declared_name().empty();
      // A name such as "past + seq" is derived from its parts.
      if (!dim.declared_name().empty() && !dim.declared_name().contains(' ') && settings.size() < kMaxNames &&
          !std::ranges::contains(settings, setting))
        settings.push_back(setting);
    }
  }
  if (!settings.empty()) return fmt::format("--dim {}", fmt::join(settings, ","));
  return has_nameless ? "--input-shape" : "";
}

Explanation FromDecline(const std::string& rule_name, const DeclineStatistics& decline, const std::string& size_flag) {
  return {.reason = std::string(decline.refusal.text),
          .flag = decline.refusal.remedy == Remedy::kDim ? size_flag : FlagOf(decline.refusal),
          .count = decline.count,
          .example_node = decline.example_node,
          .rule_name = rule_name};
}

// The operators that a target has added are not among the input's.
std::vector<Explanation> UnknownOperators(const Model& result, const ModelSummary& input) {
  const OnnxSchemas schemas;
  std::map<std::string, Explanation> by_name;
  for (const Node* node : NodesUnder(result.graph(), Sealed::kSkip)) {
    const Operation& operation = node->operation();
    if (node->op() != Op::kOpaque || operation.callee != nullptr || schemas.IsStandard(*node)) continue;
    const std::string name =
        Printable(operation.domain.empty() ? operation.op_type : operation.domain + "::" + operation.op_type);
    if (!input.op_counts.contains(name)) continue;
    Explanation& explanation = by_name[name];
    if (explanation.count++ > 0) continue;
    explanation.reason = name + " is an unknown operator, so it stays and no size is known behind it";
    explanation.example_node = Describe(*node);
  }
  return {std::from_range, std::views::values(by_name)};
}

}  // namespace

std::vector<Explanation> Explain(const Model& result, const Summary& summary) {
  std::vector<Explanation> explanations = UnknownOperators(result, summary.input);
  const std::string size_flag = FlagThatFixesSizes(result.graph());
  // A target may have fused in its own way what an earlier pass had to leave.
  std::set<std::string> nodes;
  if (summary.options.target == Target::kOnnxRuntime)
    nodes.insert_range(std::views::transform(NodesUnder(result.graph(), Sealed::kSkip),
                                             [](const Node* node) { return Describe(*node); }));
  const auto is_gone = [&](const DeclineStatistics& decline) {
    return decline.refusal.remedy == Remedy::kOpset && !nodes.empty() && !nodes.contains(decline.example_node);
  };
  for (const PassTotal& pass : summary.passes) {
    for (const RuleStatistics& rule : pass.rules) {
      for (const DeclineStatistics& decline : rule.declines | std::views::filter(std::not_fn(is_gone)))
        explanations.push_back(FromDecline(rule.rule_name, decline, size_flag));
    }
  }
  std::ranges::stable_sort(explanations, std::greater(), &Explanation::count);
  return explanations;
}

}  // namespace whittle
