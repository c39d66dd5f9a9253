// Optimizes seeded random graphs, and runs each in ONNX Runtime before and after. Their Shape outputs also hold
// the shape rules to the shapes seen when running.

#include <gmock/gmock.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <cstdlib>

#include "tests/property/graph_writer.h"
#include "tests/support/models.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using onnx::ModelProto;

struct Verdict {
  int trials = 0;  // Those at whose sizes the original runs.
  std::string fault;
  std::vector<PassTotal> passes;
};

Verdict Judge(const ModelProto& model) {
  std::vector<Feeds> trials;
  for (const auto& [n, m] : {std::pair(2, 3), {4, 2}, {1, 1}, {0, 2}, {3, 0}, {0, 0}}) {
    trials.push_back(RandomFeeds(model, {{"N", n}, {"M", m}}, trials.size()));
  }
  const auto wanted = RunEach(model.SerializeAsString(), trials);
  Verdict verdict{.trials = static_cast<int>(
                      std::ranges::count_if(wanted, [](const auto& answers) { return answers.has_value(); }))};
  const Result<Optimized> result = TryOptimize({{"model.onnx", model.SerializeAsString()}});
  if (!result) return {.fault = result.error().message};
  if (std::ranges::contains(result->summary.warnings, "NOT_CONVERGED", &Warning::code))
    return {.fault = "it does not converge"};
  verdict.passes = result->summary.passes;
  const auto got = RunEach(result->bytes(), trials);
  for (size_t i = 0; i < trials.size() && verdict.fault.empty(); ++i) {
    if (!wanted[i]) continue;
    const std::string difference = got[i] ? Difference(*wanted[i], *got[i], Tolerance::kRounding) : got[i].error();
    if (!difference.empty()) verdict.fault = "in trial " + std::to_string(i) + ", " + difference;
  }
  return verdict;
}

// Each model that is one output, node or constant smaller. The readers of a node get its first input.
std::vector<ModelProto> Neighbours(const ModelProto& model) {
  std::vector<ModelProto> smaller;
  const onnx::GraphProto& graph = model.graph();
  for (int i = 0; graph.output_size() > 1 && i < graph.output_size(); ++i) {
    smaller.emplace_back(model).mutable_graph()->mutable_output()->DeleteSubrange(i, 1);
  }
  for (int i = graph.node_size(); i-- > 0;) {
    onnx::GraphProto& copy = *smaller.emplace_back(model).mutable_graph();
    copy.mutable_node()->DeleteSubrange(i, 1);
    for (auto& node : *copy.mutable_node())
      std::ranges::replace(*node.mutable_input(), graph.node(i).output(0), graph.node(i).input(0));
  }
  for (int i = 0; i < graph.initializer_size(); ++i)
    smaller.emplace_back(model).mutable_graph()->mutable_initializer()->DeleteSubrange(i, 1);
  return smaller;
}

ModelProto Shrink(ModelProto model, const std::function<bool(const ModelProto&)>& is_faulty) {
  while (true) {
    const std::vector<ModelProto> smaller = Neighbours(model);
    const auto still_faulty =
        std::ranges::find_if(smaller, [&](const ModelProto& each) { return Import(each) && is_faulty(each); });
    if (still_faulty == smaller.end()) return model;
    model = *still_faulty;
  }
}

unsigned Setting(const char* variable, unsigned fallback) {
  const char* text = std::getenv(variable);
  return text == nullptr ? fallback : std::stoul(text);
}

TEST(RandomGraphs, KeepTheirAnswers) {
  const unsigned first = Setting("WHITTLE_FIRST_SEED", 0);
  const unsigned count = Setting("WHITTLE_RANDOM_GRAPHS", 1500);
  unsigned compared = 0;
  std::map<std::string, int64_t> applied;
  for (unsigned seed = first, faults = 0; seed < first + count && faults < 5; ++seed) {
    const ModelProto model = ParseModel(RandomGraph(seed));
    const Verdict verdict = Judge(model);
    compared += verdict.trials > 0 ? 1 : 0;
    for (const PassTotal& pass : verdict.passes) {
      for (const RuleStatistics& rule : pass.rules) applied[rule.rule_name] += rule.applied;
    }
    if (verdict.fault.empty()) continue;
    const ModelProto small = Shrink(model, [](const ModelProto& each) { return !Judge(each).fault.empty(); });
    ADD_FAILURE() << "seed " << seed << ": " << Judge(small).fault << "\n" << onnx::ProtoToString(small);
    ++faults;
  }
  for (const auto& [rule, times] : applied) std::cout << rule << " " << times << "\n";
  std::cout << compared << " of " << count << " graphs ran and were compared\n";
  for (const char* rule : {"fix-reshape-target", "merge-layout-chain", "propagate-layout", "rebuild-shape-code"})
    EXPECT_GT(applied[rule], 0) << rule;
  EXPECT_GE(compared, count * 9 / 10);
}

TEST(RandomGraphs, AFaultShrinksToItsNode) {
  const ModelProto model =
      ParseModel("g (float x) => (y, z) <float k = {1}> { a = Add(x, k) b = Tanh(a) y = Neg(b) z = Abs(a) }");
  const auto has_tanh = [](const ModelProto& each) {
    return std::ranges::contains(each.graph().node(), "Tanh", &onnx::NodeProto::op_type);
  };
  const ModelProto small = Shrink(model, has_tanh);
  EXPECT_EQ(small.graph().node_size(), 2);
  EXPECT_EQ(small.graph().initializer_size(), 0);
}

}  // namespace
}  // namespace whittle::test
