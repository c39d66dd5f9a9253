// Optimizes seeded random graphs, and runs each in ONNX Runtime before and after. Their Shape outputs also hold
// the shape rules to the shapes seen when running.

#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <onnx/defs/printer.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <ranges>
#include <set>

#include "core/pipeline/catalogue.h"
#include "core/rules/fusion.h"
#include "tests/property/graph_writer.h"
#include "tests/property/near_misses.h"
#include "tests/support/models.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using onnx::ModelProto;

enum class Excuse : uint8_t { kRefusedOpset, kEmptyAttention, kStrayMemory };

struct Verdict {
  int trials = 0;  // Those that were compared.
  std::set<Excuse> excuses;
  std::string fault;
  std::vector<PassTotal> passes;
};

// ONNX Runtime's Attention takes no empty operand, which only a user who asks for fusions accepts.
bool IsEmptyAttention(const std::string& complaint, const Options& options) {
  return rules::AsksForFusions(options) && complaint.contains("Attention") &&
         complaint.contains("must be greater than 0");
}

// Whether the runtime can judge a graph on empty inputs.
using TakesEmpty = bool (*)(const ModelProto& model);

std::vector<Feeds> TrialsFor(const ModelProto& model, TakesEmpty takes_empty) {
  std::vector<Feeds> trials;
  for (const auto& [n, m] : {std::pair(2, 3), {4, 2}, {1, 1}, {0, 2}, {3, 0}, {0, 0}}) {
    if (n * m > 0 || takes_empty(model)) trials.push_back(RandomFeeds(model, {{"N", n}, {"M", m}}, trials.size()));
  }
  return trials;
}

void CompareTrial(const ModelProto& model, const Options& options, const Feeds& feeds, const Answers& wanted,
                  const std::expected<Answers, std::string>& got, Verdict& verdict) {
  const Tolerance tolerance = options.numerics == Numerics::kExact ? Tolerance::kNone : Tolerance::kRounding;
  const std::string difference = got ? Difference(wanted, *got, tolerance) : got.error();
  if (difference.empty()) {
    ++verdict.trials;
  } else if (IsEmptyAttention(difference, options)) {
    verdict.excuses.insert(Excuse::kEmptyAttention);
  } else if (DependsOnStrayMemory(model.SerializeAsString(), feeds)) {
    verdict.excuses.insert(Excuse::kStrayMemory);
  } else {
    verdict.fault = difference;
  }
}

Verdict Compare(const ModelProto& model, const Options& options, TakesEmpty takes_empty) {
  // Sizes that the original refuses promise nothing, and the runtime may crash on them.
  const std::vector<Feeds> trials = TrialsFor(model, takes_empty);
  std::vector<Feeds> valid;
  std::vector<Answers> wanted;
  for (const auto& [feeds, answers] : std::views::zip(trials, RunEach(model.SerializeAsString(), trials))) {
    if (!answers) continue;
    valid.push_back(feeds);
    wanted.push_back(*answers);
  }
  const Result<Optimized> result = TryOptimize({{"model.onnx", model.SerializeAsString()}}, options);
  if (!result) {
    if (valid.empty() && result.error().reason != Reason::kInvariantBroken) return {};
    if (result.error().message.contains("--opset")) return {.excuses = {Excuse::kRefusedOpset}};
    return {.fault = result.error().message};
  }
  if (std::ranges::contains(result->summary.warnings, "NOT_CONVERGED", &Warning::code))
    return {.fault = "it does not converge"};
  Verdict verdict{.passes = result->summary.passes};
  const auto answers = RunEach(result->bytes(), valid);
  for (size_t i = 0; i < valid.size() && verdict.fault.empty(); ++i)
    CompareTrial(model, options, valid[i], wanted[i], answers[i], verdict);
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
    if (graph.node(i).input().empty()) continue;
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

// Every fourth graph is for another target, every fourth has its opset raised, and every eighth must keep its bits.
Request WrittenGraph(unsigned seed) {
  Request request{.model = ParseModel(RandomGraph(seed))};
  if (seed % 4 == 1) request.options.target = static_cast<Target>(1 + seed / 4 % 3);
  if (seed % 4 == 2) request.options.opset = 21 + 2 * (seed / 4 % 2);
  if (seed % 8 == 3) request.options.numerics = Numerics::kExact;
  return request;
}

// On empty inputs ONNX Runtime overlooks the negative axes of a reduction, and crashes in the other two. The graph
// writer steers clear of that, and a changed case cannot.
bool IsSafeWhenEmpty(const ModelProto& model) {
  const auto is_mishandled = [](const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    return op.starts_with("Reduce") || op.starts_with("ArgM") || op == "Einsum" || op == "ConvTranspose";
  };
  return std::ranges::none_of(model.graph().node(), is_mishandled);
}

unsigned FirstSeed() { return Setting("WHITTLE_FIRST_SEED", 0); }
unsigned GraphCount() { return Setting("WHITTLE_RANDOM_GRAPHS", 1500); }

// ONNX Runtime crashes on some invalid graphs. A child runs the originals in turn, and another goes on where it died.
std::set<unsigned> NearMissesThatCrash() {
  void* page = mmap(nullptr, sizeof(unsigned), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::atomic<unsigned>& seed = *new (page) std::atomic<unsigned>;
  const unsigned end = FirstSeed() + GraphCount();
  NearMiss(0);  // Reads the cases once, for all children.
  std::set<unsigned> crashes;
  for (seed = FirstSeed(); seed < end; ++seed) {
    const pid_t child = fork();
    for (; child == 0 && seed < end; ++seed) {
      const ModelProto model = NearMiss(seed).model;
      RunEach(model.SerializeAsString(), TrialsFor(model, IsSafeWhenEmpty));
    }
    if (child == 0) _exit(0);
    waitpid(child, nullptr, 0);
    crashes.insert(seed.load());
  }
  munmap(page, sizeof(unsigned));
  return crashes;
}

struct Coverage {
  unsigned graphs = 0;
  unsigned compared = 0;
  std::vector<std::string> unreached;  // The rules that never fired.
};

Coverage CompareMany(Request (*make)(unsigned seed), TakesEmpty takes_empty, const std::set<unsigned>& left_out = {}) {
  const unsigned first = FirstSeed();
  Coverage coverage{.graphs = GraphCount()};
  std::map<std::string, int64_t> applied;
  std::array<unsigned, 3> excused{};
  for (unsigned seed = first, faults = 0; seed < first + coverage.graphs && faults < 10; ++seed) {
    if (left_out.contains(seed)) continue;
    const auto [model, options] = make(seed);
    const Verdict verdict = Compare(model, options, takes_empty);
    coverage.compared += verdict.trials > 0 ? 1 : 0;
    for (const Excuse excuse : verdict.excuses) ++excused.at(std::to_underlying(excuse));
    for (const PassTotal& pass : verdict.passes) {
      for (const RuleStatistics& rule : pass.rules) applied[rule.rule_name] += verdict.trials > 0 ? rule.applied : 0;
    }
    if (verdict.fault.empty()) continue;
    const ModelProto small =
        Shrink(model, [&](const ModelProto& each) { return !Compare(each, options, takes_empty).fault.empty(); });
    ADD_FAILURE() << "seed " << seed << ": " << Compare(small, options, takes_empty).fault << "\n"
                  << onnx::ProtoToString(small);
    ++faults;
  }
  for (const RewriteInfo& rewrite : ListRewrites()) {
    if (!rewrite.rule_name.empty() && applied[rewrite.rule_name] == 0) coverage.unreached.push_back(rewrite.rule_name);
  }
  fmt::println("{} of {} graphs ran and were compared. Rules never reached: {}", coverage.compared, coverage.graphs,
               coverage.unreached);
  fmt::println("Excused for a refused opset, an empty Attention and stray memory: {}", excused);
  EXPECT_THAT(excused, testing::Each(testing::Le(1 + coverage.graphs / 100)));
  return coverage;
}

TEST(RandomGraphs, KeepTheirAnswers) {
  const Coverage coverage = CompareMany(WrittenGraph, [](const ModelProto&) { return true; });
  for (const char* rule : {"fix-reshape-target", "merge-layout-chain", "propagate-layout", "rebuild-shape-code",
                           "fold-into-earlier-layer", "fuse-layer-normalization", "fuse-gelu"})
    EXPECT_THAT(coverage.unreached, testing::Not(testing::Contains(rule)));
  EXPECT_GE(coverage.compared, coverage.graphs * 9 / 10);
}

TEST(RandomGraphs, NearMissesOfEachRuleKeepTheirAnswers) {
  const Coverage coverage = CompareMany(NearMiss, IsSafeWhenEmpty, NearMissesThatCrash());
  // The cases are too small for these, once every rule runs.
  EXPECT_THAT(coverage.unreached, testing::IsSubsetOf({"fold-large-constants", "tie-weights"}));
  EXPECT_GE(coverage.compared, coverage.graphs / 3);
}

TEST(RandomGraphs, OnlyAnAnswerFromStrayMemoryIsExcused) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's allocator takes no filler";
#endif
  const ModelProto model = ParseModel("g (float[2,2] x, float[M,2] e) => (y) { y = Concat <axis = 1> (x, e) }");
  EXPECT_FALSE(DependsOnStrayMemory(model.SerializeAsString(), RandomFeeds(model, {{"M", 2}})));
  EXPECT_TRUE(DependsOnStrayMemory(model.SerializeAsString(), RandomFeeds(model, {{"M", 0}})));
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
