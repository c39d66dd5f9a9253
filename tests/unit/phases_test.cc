// The schedule, with passes of the tests' own.

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <stop_token>

#include "core/rewrite/driver.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/pass.h"
#include "tests/support/models.h"

namespace whittle::test {
namespace {

using testing::ElementsAre;

Catalogue WithPass(Phase phase, Op root, Rule::Apply apply) {
  Catalogue catalogue = AllPasses();
  catalogue.push_back({.name = "extra",
                       .phase = phase,
                       .rules = {{"extra-rule", "", {root}, Exactness::kRounding, apply}},
                       .run = RunRules});
  return catalogue;
}

Files FilesOf(const onnx::ModelProto& model) { return {{"model.onnx", model.SerializeAsString()}}; }

class RewriteLog final : public Observer {
 public:
  void OnRewrite(std::string_view rule_name, const Node& /*root*/) override { names.emplace_back(rule_name); }

  std::vector<std::string> names;
};

// x - w => x + (-w)
Outcome AddNegation(const Node& root, Patch& patch) {
  const Value& negated = patch.Precompute(Emit(patch, -Expr(*root.input(1))), root.input(1));
  return patch.Replace(Emit(patch, Expr(*root.input(0)) + negated));
}

TEST(Phases, WhatALoweringPrecomputesIsStoredAndWhatWasHeldBackIsNot) {
  onnx::ModelProto model = ParseModel(R"(g (float[4096] x) => (float[4096] y, float[999,999] z) <int64[2] s = {999,999}>
      { y = Sub(x, w) z = ConstantOfShape(s) })");
  AddWeight(model, "w", {4096});
  const Catalogue catalogue = WithPass(Phase::kLower, Op::kSub, AddNegation);
  const Optimized result = TryOptimize(FilesOf(model), {}, {.catalogue = &catalogue}).value();
  EXPECT_THAT(result.summary.output.op_counts, ElementsAre(std::pair("Add", 1), std::pair("ConstantOfShape", 1)));
}

// Abs(x) => Relu(Relu(x)), through a part that stands twice in the formula
Outcome ConvertAbs(const Node& root, Patch& patch) {
  const Expr twice = Expr(Op::kRelu, Expr(Op::kRelu, *root.input(0)));
  return patch.Replace(Emit(patch, twice * twice));
}

TEST(Phases, WhatAPassEmitsIsSimplifiedAgainAndItsExprEmitsEachPartOnce) {
  const Files files = FilesOf(ParseModel("g (float[2] x) => (float[2] y) { y = Abs(x) }"));
  const Catalogue catalogue = WithPass(Phase::kSimplify, Op::kAbs, ConvertAbs);
  EXPECT_EQ(TryOptimize(files, {}, {.catalogue = &catalogue}).value().Count("Relu"), 1);
  EXPECT_EQ(TryOptimize(files, {.only = {"extra"}}, {.catalogue = &catalogue}).value().Count("Relu"), 2);
}

TEST(Edits, EveryRuleThatChangesTheModelIsAnnounced) {
  const Files files = FilesOf(ParseModel(R"(<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
      g (float[2] x) => (float[2] y) <float[2] unread = {1,2}> { dead = Neg(x) y = Relu(x) }
      <domain: "own", opset_import: ["" : 21]> uncalled (a) => (b) { b = Abs(a) })"));
  RewriteLog log;
  ASSERT_TRUE(TryOptimize(files, {}, {.observer = &log}));
  EXPECT_THAT(log.names, ElementsAre("remove-dead-nodes", "remove-unread-initializers", "remove-unused-functions"));
}

TEST(Edits, StoringWhatOnnxRuntimeComputedIsBlamedOnThatRule) {
  const Files files = FilesOf(ParseModel("g () => (float[2] y) <float[2] c = {1,2}> { y = Softmax(c) }"));
  RewriteLog log;
  EXPECT_EQ(TryOptimize(files, {}, {.observer = &log}).value().Applied("fold-constants"), 1);
  EXPECT_THAT(log.names, ElementsAre("interpret-constants", "interpret-constants"));
}

// Asks to stop at the job's nth event.
class Canceller final : public Observer {
 public:
  explicit Canceller(int events) : events_left_(events) {}
  void OnStage(Stage /*stage*/) override { Count(); }
  void OnRewrite(std::string_view /*rule_name*/, const Node& /*root*/) override { Count(); }

  std::stop_source source;

 private:
  void Count() {
    if (--events_left_ == 0) source.request_stop();
  }

  int events_left_;
};

TEST(Cancellation, AStopAtAnyEventEndsTheJobWithThatReason) {
  onnx::ModelProto model = ParseModel(R"(g (float[4096] x) => (float[4096] y, float[2] s) <float[2] c = {1,2}>
      { dead = Neg(x) n = Neg(w) y = Mul(x, n) s = Softmax(c) })");
  AddWeight(model, "w", {4096});
  for (int events = 1;; ++events) {
    Canceller canceller(events);
    const auto result = TryOptimize(FilesOf(model), {.verifies = true},
                                    {.observer = &canceller, .stop_token = canceller.source.get_token()});
    if (!canceller.source.stop_requested()) {
      EXPECT_TRUE(result);
      EXPECT_GT(events, 8);
      break;
    }
    ASSERT_FALSE(result) << events;
    EXPECT_EQ(result.error().reason, Reason::kCancelled) << result.error().message;
  }
}

std::stop_source* source_of_rule = nullptr;

Outcome StopAndEmit(const Node& root, Patch& patch) {
  source_of_rule->request_stop();
  const Value& negated = Emit(patch, -Expr(*root.input(0)));
  EXPECT_NE(negated.shape(), nullptr);
  return patch.Replace(negated);
}

TEST(Cancellation, ARuleThatIsUnderWayStillSeesTheTypesOfWhatItEmits) {
  std::stop_source source;
  source_of_rule = &source;
  const Catalogue catalogue = WithPass(Phase::kSimplify, Op::kAbs, StopAndEmit);
  const auto result = TryOptimize(FilesOf(ParseModel("g (float[2] x) => (float[2] y) { y = Abs(x) }")), {},
                                  {.catalogue = &catalogue, .stop_token = source.get_token()});
  EXPECT_EQ(result.error_or(Error()).reason, Reason::kCancelled);
}

TEST(Cancellation, APlanStopsBeforeItHasAnythingToDeliver) {
  constexpr int64_t kCount = int64_t{1} << 24;
  std::stop_source source;
  std::atomic<int64_t> loaded = 0;
  ops::PlanBuilder builder;
  const auto fill = [&](int64_t /*offset*/, std::span<std::byte> block) {
    source.request_stop();
    std::ranges::fill(block, std::byte{0});
    loaded += std::ssize(block);
    return true;
  };
  const ops::Array rows = builder.Generate(DType::kFloat, {kCount / 4, 4}, {fill});
  builder.plan().results = {builder.Reduce(kernels::kAdd, builder.Transpose(rows, {1, 0}), {true, true}).step};
  const auto sink = [](size_t /*result*/, std::span<const std::byte> /*block*/) { return true; };
  EXPECT_FALSE(Backends().cpu().Run(builder.plan(), sink, source.get_token()));
  EXPECT_LT(loaded, kCount);
}

}  // namespace
}  // namespace whittle::test
