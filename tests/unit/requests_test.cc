// Large weights under the rules that rewrite them, and the options that say what must stay.

#include <gmock/gmock.h>

#include "core/rewrite/rule.h"
#include "tests/support/models.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

std::string DifferenceFrom(const onnx::ModelProto& model, const Optimized& result) {
  return Difference(model.SerializeAsString(), result.bytes(), {RandomFeeds(model)});
}

// `body` may read w, a weight of 36 KiB, and the vectors b and k.
onnx::ModelProto WithWeights(const std::string& body) {
  onnx::ModelProto model = ParseModel("g (float[1,32,4,4] x) => (float[1,32,4,4] y) { " + body + " }");
  AddWeight(model, "w", {32, 32, 3, 3});
  AddWeight(model, "b", {32});
  AddWeight(model, "k", {32, 1, 1});
  return model;
}

TEST(WeightFolds, AChainRewritesTheWeightOnceAndKeepsItsName) {
  const auto model = WithWeights("c = Conv <pads = [1,1,1,1]> (x, w, b) m = Mul(c, k) a = Add(m, k) y = Mul(a, k)");
  const Optimized result = Optimize(model, {.max_growth_bytes = 2048});
  EXPECT_EQ(result.summary.output.size.nodes, 1);
  EXPECT_EQ(result.model().graph().node(0).input(1), "w");
  EXPECT_LT(result.summary.folds.at(0).bytes, 2 * 32 * 32 * 9 * 4);
  EXPECT_EQ(DifferenceFrom(model, result), "");
}

TEST(WeightFolds, ASharedWeightIsCopiedOnlyIfThereIsRoom) {
  const auto model =
      WithWeights("c = Conv <pads = [1,1,1,1]> (x, w) m = Mul(c, k) r = Relu(m) y = Conv <pads = [1,1,1,1]> (r, w)");
  const Optimized tight = Optimize(model, {.max_growth_bytes = 2048});
  EXPECT_THAT(tight.Declines("fold-into-earlier-layer"), Contains(ToString(kOverGrowthLimit)));
  EXPECT_EQ(tight.summary.output.size.nodes, 4);
  const Optimized roomy = Optimize(model);
  EXPECT_EQ(roomy.summary.output.size.nodes, 3);
  EXPECT_EQ(DifferenceFrom(model, roomy), "");
}

TEST(WeightFolds, NoWeightIsLeftToBeComputedAtRunTime) {
  const auto model = WithWeights("c = Conv <pads = [1,1,1,1]> (x, w) y = Mul(c, k)");
  EXPECT_EQ(Optimize(model, {.skip = {"materialize"}}).summary.output.size.nodes, 2);
}

TEST(ShaderTarget, ASharedWeightIsPaddedOnceAndOutsideTheLimit) {
  const auto model =
      WithWeights("c = Conv <pads = [1,1,1,1]> (x, w, b) r = Relu(c) y = Conv <auto_pad = \"SAME_UPPER\"> (r, w, b)");
  const Options options{.max_growth_bytes = 0, .target = Target::kShader};
  const Optimized result = Optimize(model, options);
  EXPECT_EQ(result.Count("whittle.shader::Conv3x3Relu"), 1);
  EXPECT_EQ(result.Count("whittle.shader::Conv3x3"), 1);
  EXPECT_LT(result.bytes().size(), 32 * 32 * 12 * 4 + 4096);
  EXPECT_THAT(result.summary.warnings, testing::ElementsAre(testing::Field(&Warning::code, "TARGET_GROWTH")));
  EXPECT_EQ(CheckerError(result.model()), "");
  EXPECT_EQ(DifferenceFrom(model, result), "");
  EXPECT_TRUE(Optimize(result.model(), options).bytes() == result.bytes()) << "a second run changes the result";
  // Any other target opens the functions again.
  EXPECT_EQ(Optimize(result.model()).summary.output.size.nodes, 3);
}

TEST(ShaderTarget, ItsFunctionsFollowARaisedOpset) {
  const auto model = ParseModel(R"(<ir_version: 7, opset_import: ["" : 11]>
      g (float[N,6] x) => (float[N,2,3] y) <int64[3] s = {0,2,3}, float low = {0.5}> { c = Clip(x, low) y = Reshape(c, s) })");
  const Optimized once = Optimize(model, {.target = Target::kShader});
  const Optimized raised = Optimize(once.model(), {.target = Target::kShader, .opset = 18});
  EXPECT_EQ(raised.Count("whittle.shader::Clip"), 1);
  EXPECT_EQ(CheckerError(raised.model()), "");
  EXPECT_EQ(DifferenceFrom(model, raised), "");
}

TEST(Functions, ThoseThatStayKeepTheirRoom) {
  onnx::ModelProto model = ParseModel(R"(<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
      g (float[2000] x) => (float[2000] y) { i = Identity(x) a = local.Shift(i) b = local.Shift(a) y = local.Shift(b) }
      <domain: "local", opset_import: ["" : 21]>
      Shift (v) => (out) { k = Constant <value = float[1] {1}> () out = Add(v, k) })");
  onnx::TensorProto& shift = *model.mutable_functions(0)->mutable_node(0)->mutable_attribute(0)->mutable_t();
  shift.set_dims(0, 2000);
  while (shift.float_data_size() < 2000) shift.add_float_data(static_cast<float>(shift.float_data_size()));
  const Optimized result = Optimize(model, {.max_growth_bytes = 2048});
  EXPECT_THAT(result.summary.warnings, testing::IsEmpty());
  EXPECT_EQ(result.Count("Identity"), 0);
}

TEST(LoadCheck, ShapeCodeThatHidesAFaultyBranchStaysAndTheRestIsOptimized) {
  const auto model = ParseModel(
      R"(g (float[N,6] x, bool c) => (y) <int64[2] head = {0,2}, int64[1] six = {6}, int64[1] two = {2}, int64[1] one = {1}> {
      a = Neg(x) b = Neg(a) k = Div(six, two) t = Concat <axis = 0> (head, k) r = Reshape(b, t)
      y = If(c) <then_branch = t () => (p) { p = Squeeze(r, one) }, else_branch = e () => (q) { q = ReduceMean <keepdims = 0> (r, one) }> })");
  const Optimized result = Optimize(model);
  EXPECT_THAT(result.summary.warnings, Contains(testing::Field(&Warning::code, "KEPT_LOADABLE")));
  EXPECT_EQ(result.Count("Div"), 1);
  EXPECT_EQ(result.Count("Neg"), 0);
}

TEST(Attention, IsFusedOnAnInputThatMayBeEmptyOnlyIfAskedAndThenWithAWarning) {
  const auto model = ParseModel(R"(<ir_version: 10, opset_import: ["" : 23]>
      g (float[N,2,3,4] q, float[N,2,4,5] k, float[N,2,5,4] v) => (float[N,2,3,4] y) {
        p = MatMul(q, k) w = Softmax(p) y = MatMul(w, v) })");
  EXPECT_EQ(Optimize(model).Count("Attention"), 0);
  EXPECT_EQ(Optimize(model, {.dims = {{"N", 1, 8}}}).Count("Attention"), 1);
  EXPECT_THAT(Optimize(model, {.opset = 23}).summary.warnings,
              testing::ElementsAre(testing::Field(&Warning::code, "ATTENTION_NEEDS_ELEMENTS")));
  EXPECT_THAT(Optimize(model, {.dims = {{"N", 1, 8}}, .opset = 23}).summary.warnings, testing::IsEmpty());
}

TEST(Freezing, MakesConstantsOfDefaults) {
  const auto model =
      ParseModel("g (float[2] x, float[2] k) => (float[2] y) <float[2] k = {1,2}> { n = Neg(k) y = Add(x, n) }");
  EXPECT_THAT(Optimize(model).Declines("fold-constants"), Contains(ToString(kOverridable)));
  const Optimized frozen = Optimize(model, {.freezes_initializers = true});
  EXPECT_EQ(frozen.model().graph().input_size(), 1);
  EXPECT_EQ(frozen.summary.output.size.nodes, 1);
  EXPECT_EQ(DifferenceFrom(model, frozen), "");
}

TEST(Keeping, AValueSurvivesUnderItsName) {
  const auto model = ParseModel("g (float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) unread = Abs(x) y = Relu(b) }");
  const onnx::ModelProto result = Optimize(model, {.keep = {"b", "unread"}}).model();
  std::vector<std::string> names;
  for (const auto& node : result.graph().node()) names.push_back(node.output(0));
  EXPECT_THAT(names, testing::ElementsAre("a", "b", "unread", "y"));
  const auto misspelt = TryOptimize({{"model.onnx", model.SerializeAsString()}}, {.keep = {"unred"}});
  ASSERT_FALSE(misspelt);
  EXPECT_THAT(misspelt.error().message, HasSubstr("the nearest is 'unread'"));
}

TEST(Gemm, WhetherAHeadIsFusedDoesNotDependOnTheOrderOfTheInputs) {
  const auto gemms = [](const std::string& inputs) {
    onnx::ModelProto model =
        ParseModel("g (" + inputs + ") => (y, z) { p = MatMul(x, w) y = Add(p, b) z = Neg(other) }");
    AddWeight(model, "w", {64, 64});
    AddWeight(model, "b", {64});
    return Optimize(model).Count("Gemm");
  };
  EXPECT_EQ(gemms("float[N,64] x, float[1] other"), 1);
  EXPECT_EQ(gemms("float[1] other, float[N,64] x"), 1);
  EXPECT_EQ(gemms("float[N,64] x, float[M] other"), 0);
  EXPECT_EQ(gemms("float[M] other, float[N,64] x"), 0);
}

}  // namespace
}  // namespace whittle::test
