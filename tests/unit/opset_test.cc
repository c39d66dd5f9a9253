// --opset, on each operator whose spelling has changed.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/models.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using testing::HasSubstr;

struct OldNode {
  int opset;
  std::string body;
};

onnx::ModelProto ModelOf(const OldNode& old) {
  return ParseModel(fmt::format(R"(<ir_version: 7, opset_import: ["" : {}]>
      g (float[N,2,4,4] x) => (y)
      <float[4] scales = {{1,1,1.5,2}}, float[4] halves = {{1,1,0.5,0.5}}, float[0] none = {{}}, int64[4] sizes = {{1,2,3,5}},
       float[2] k = {{1,2}}, int64[1,1,1,2] at = {{3,1}}, float[1,1,1,2] grid = {{0.3,-0.4}}, float[1,4] box = {{0,0,2,3}},
       int64[1] first = {{0}}, int64 depth = {{3}}> {{ {} }})",
                                old.opset, old.body));
}

Options RaisingOnly(int64_t opset) { return {.only = {"prune"}, .opset = opset}; }

std::string RefusalOf(const onnx::ModelProto& model, int64_t opset) {
  const auto result = TryOptimize({{"model.onnx", model.SerializeAsString()}}, RaisingOnly(opset));
  return result ? "" : result.error().message;
}

TEST(Opset, EveryChangedOperatorKeepsItsAnswers) {
  const std::vector<OldNode> nodes = {
      {7, "y = BatchNormalization <spatial = 1> (x, k, k, k, k)"},
      {7, "y = Upsample <scales = [1.0, 1.0, 1.5, 2.0]> (x)"},
      {9, "y = Upsample <mode = \"linear\"> (x, scales)"},
      {9, "y = Slice <starts = [1], ends = [-1], axes = [2]> (x)"},
      {9, "y, i = TopK <k = 2> (x)"},
      {9, "y = Scatter <axis = 3> (x, at, grid)"},
      {9, "y = Affine <alpha = 1.5, beta = 0.5> (x)"},
      {9, "y = ImageScaler <scale = 0.5, bias = [1.0, 2.0]> (x)"},
      {9, "y = ScaledTanh <alpha = 1.5, beta = 0.5> (x)"},
      {9, "y = ParametricSoftplus <alpha = 1.5, beta = 0.5> (x)"},
      {9, "y = ThresholdedRelu <alpha = 0.5> (x)"},
      {9, "y = DynamicSlice(x, first, one, one)"},
      {9, "s = Sub(one, at) y = OneHot(s, depth, k)"},
      {10, "y = Resize(x, scales)"},
      {10, "y = Resize <mode = \"linear\"> (x, halves)"},
      {10, "y = Clip <max = 0.5> (x)"},
      {10, "y = Pad <pads = [0,0,1,0,0,0,0,2], value = 3.0> (x)"},
      {10, "y = RoiAlign <output_height = 2, output_width = 2> (x, box, first)"},
      {11, "y = Dropout <ratio = 0.25> (x)"},
      {11, "y = Resize(x, none, none, sizes)"},
      {11, "y = Softmax <axis = 3> (x)"},
      {11, "y = LogSoftmax(x)"},
      {11, "y = Hardmax <axis = 2> (x)"},
      {11, "a = Unsqueeze <axes = [1, -1]> (x) y = Squeeze <axes = [1]> (a)"},
      {11, "a = ReduceSum <axes = [1]> (x) y = ReduceMax <axes = [-1], keepdims = 0> (a)"},
      {11, "a, b = Split <axis = 2, split = [1, 3]> (x) c, y = Split <axis = 3> (b)"},
      {16, "a = Slice(x, first, one, first) y = GridSample <mode = \"bicubic\"> (a, grid)"},
  };
  for (OldNode old : nodes) {
    old.body = "one = Constant <value = int64[1] {1}> () " + old.body;
    const onnx::ModelProto model = ModelOf(old);
    for (const int64_t opset : {10, 11, 12, 14, 18, 21}) {
      if (opset <= old.opset) continue;
      SCOPED_TRACE(fmt::format("{} to opset {}", old.body, opset));
      const Optimized result = Optimize(model, RaisingOnly(opset));
      EXPECT_EQ(result.model().opset_import(0).version(), opset);
      EXPECT_EQ(Difference(model.SerializeAsString(), result.bytes(), {RandomFeeds(model, {{"N", 1}})}), "");
    }
  }
}

TEST(Opset, ReachesSubgraphsAndFunctionsThatStay) {
  const onnx::ModelProto model = ParseModel(R"(<ir_version: 8, opset_import: ["" : 11, "local" : 1]>
      g (float[N,3] x, bool c) => (float[N,1] y) {
        y = If (c) <then_branch = t () => (float[N,1] a) { a = ReduceMax <axes = [1]> (x) },
                    else_branch = e () => (float[N,1] b) { b = local.Total(x) }>
      }
      <domain: "local", opset_import: ["" : 11]>
      Total (v) => (out) { out = ReduceSum <axes = [1]> (v) })");
  const Optimized result = Optimize(model, RaisingOnly(21));
  ASSERT_EQ(result.model().functions_size(), 1);
  EXPECT_EQ(result.model().functions(0).opset_import(0).version(), 21);
  EXPECT_EQ(CheckerError(result.model()), "");
  std::vector<Feeds> trials(2, RandomFeeds(model));
  trials[0]["c"].values = {0};
  trials[1]["c"].values = {1};
  EXPECT_EQ(Difference(model.SerializeAsString(), result.bytes(), trials), "");
}

TEST(Opset, AClipOfDoublesKeepsTheBoundThatItHadByDefault) {
  const Optimized result = Optimize(ModelOf({10, "d = Cast <to = 11> (x) y = Clip <max = 0.5> (d)"}), RaisingOnly(13));
  EXPECT_THAT(result.model().graph().node(1).input(), testing::Each(testing::Ne("")));
}

TEST(Opset, RefusesByNode) {
  EXPECT_THAT(RefusalOf(ModelOf({10, "y = Resize(x, halves)"}), 13),
              HasSubstr("Resize of 'y' cannot be raised to opset 11, since it may shrink an axis"));
  EXPECT_THAT(RefusalOf(ModelOf({11, "y = Softmax(x)"}), 13), HasSubstr("give --opset at most 12"));
  EXPECT_THAT(RefusalOf(ModelOf({11, "a, y = Dropout(x)"}), 13), HasSubstr("its mask"));
  EXPECT_THAT(RefusalOf(ModelOf({9, "y = Crop <border = [1,1,1,1]> (x)"}), 13),
              HasSubstr("Crop of 'y' cannot be raised to opset 10, since its operator was retired there"));
  EXPECT_THAT(RefusalOf(ModelOf({17, "y = RandomNormalLike(x)"}), 23),
              HasSubstr("no kernel for it there; give --opset at most 21"));
  EXPECT_THAT(RefusalOf(ModelOf({17, "y = Bernoulli(x)"}), 23), HasSubstr("give a lower --opset"));
  EXPECT_THAT(RefusalOf(ModelOf({17, "y = Gelu(x)"}), 20), HasSubstr("a standard operator has its name"));
  EXPECT_THAT(RefusalOf(ModelOf({17, "y = Relu(x)"}), 99), HasSubstr("opset 99 is not known"));
}

TEST(Opset, AnUnknownOperatorPassesThrough) {
  EXPECT_EQ(
      Optimize(ModelOf({11, "y = Plugin <axes = [1]> (x)"}), {.opset = 21}).model().graph().node(0).attribute_size(),
      1);
}

TEST(Opset, IsNeverLowered) {
  const Optimized result = Optimize(ModelOf({17, "y = Relu(x)"}), {.opset = 11});
  EXPECT_EQ(result.model().opset_import(0).version(), 17);
  ASSERT_EQ(result.summary.warnings.size(), 1);
  EXPECT_EQ(result.summary.warnings.front().code, "OPSET_NOT_LOWERED");
}

}  // namespace
}  // namespace whittle::test
