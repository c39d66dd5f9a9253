// --dim and --input-shape.

#include <gmock/gmock.h>

#include "tests/support/models.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using testing::HasSubstr;

// Adds one of four position embeddings to each step of a sequence.
onnx::ModelProto Positions() {
  return ParseModel(R"(g (float[batch,seq] x, float[batch] bias) => (float[batch,seq] y, bool[1] fits)
      <float[4] table = {1, 2, 3, 4}, int64[1] zero = {0}, int64[1] five = {5}> {
        n = Shape <start = 1> (x) p = Slice(table, zero, n) [embed] y = Add(x, p) fits = Less(n, five) })");
}

std::string Declared(const Optimized& result) {
  const ImportedModel imported = Import(result.model()).value();
  const Graph& graph = imported.model->graph();
  return graph.inputs()[0]->type().ToString() + graph.inputs()[1]->type().ToString() +
         graph.ports()[0].declaration.type.ToString();
}

std::string Refusal(const Options& options) {
  const auto result = TryOptimize({{"model.onnx", Positions().SerializeAsString()}}, options);
  return !result && result.error().reason == Reason::kOptionInvalid ? result.error().message : "no refusal";
}

TEST(Sizes, AFixedDimensionReachesTheOutputsAndOthersKeepTheirNames) {
  const Optimized result = Optimize(Positions(), {.dims = {{"seq", 3, 3}}});
  EXPECT_EQ(Declared(result), "float[batch,3]float[batch]float[batch,3]");
  EXPECT_EQ(result.summary.output.size.nodes, 1);
  EXPECT_EQ(Difference(Positions().SerializeAsString(), result.bytes(), {RandomFeeds(result.model())}), "");
}

TEST(Sizes, AnInputShapeFixesItsNamesEverywhere) {
  EXPECT_EQ(Declared(Optimize(Positions(), {.input_shapes = {{"x", {2, 4}}}})), "float[2,4]float[2]float[2,4]");
}

TEST(Sizes, ARangeDecidesConditionsAndIsRecorded) {
  const Options options{.dims = {{"seq", 1, 4}}};
  const Optimized result = Optimize(Optimize(Positions(), options).model(), options);
  EXPECT_EQ(Optimize(Positions()).Count("Less"), 1);
  EXPECT_EQ(result.Count("Less"), 0);
  EXPECT_EQ(Declared(result), "float[batch,seq]float[batch]float[batch,seq]");
  ASSERT_EQ(result.model().metadata_props_size(), 1);
  EXPECT_EQ(result.model().metadata_props(0).key() + "=" + result.model().metadata_props(0).value(),
            "whittle.assumed_range.seq=1..4");
}

TEST(Sizes, ARecordedRangeCannotBeWidened) {
  const Files narrow = Optimize(Positions(), {.dims = {{"seq", 1, 3}}}).files;
  EXPECT_THAT(TryOptimize(narrow, {.dims = {{"seq", 4, 4}}}).error().message, HasSubstr("optimized for 'seq' in 1..3"));
  EXPECT_TRUE(TryOptimize(narrow, {.dims = {{"seq", 2, 3}}}));
}

TEST(Sizes, OverridingANumberLeavesNoStaleOne) {
  const onnx::ModelProto model =
      ParseModel(R"(g (float[1,3] x, bool c) => (float[1,3] y) { y = Einsum <equation = "i...->i..."> (x) })");
  EXPECT_EQ(Declared(Optimize(model, {.input_shapes = {{"x", {5, 3}}}})), "float[5,3]bool[]float[?,?]");
}

onnx::ModelProto Decoder(const std::string& total) {
  onnx::ModelProto model =
      ParseModel(R"(g (float[batch,seq] x, float[batch,total] mask, float[batch,past] cache) => (float[batch,all] y) {
      all = Concat <axis = 1> (cache, x) y = Mul(all, mask) })");
  auto& type = *model.mutable_graph()->mutable_input(1)->mutable_type()->mutable_tensor_type();
  type.mutable_shape()->mutable_dim(1)->set_dim_param(total);
  return model;
}

TEST(Sizes, ADimensionThatIsNamedAfterOthersIsFixedWithThem) {
  const Options options{.dims = {{"past", 5, 5}, {"seq", 2, 2}}};
  EXPECT_EQ(Declared(Optimize(Decoder("past + seq"), options)), "float[batch,2]float[batch,7]float[batch,7]");
  // The 1 is the length that the sequence had at export.
  EXPECT_THAT(Declared(Optimize(Decoder("past + 1"), options)), HasSubstr("float[batch,past + 1]"));
}

TEST(Sizes, ACacheGivesTheLengthOfTheMask) {
  const auto optimize = [](const std::string& name, std::vector<DimRange> dims) {
    const onnx::ModelProto model =
        ParseModel("g (float[seq] x, float[total] mask, float[past] cache) => (float[" + name +
                   "] present, y) { present = Concat <axis = 0> (cache, x) y = Neg(mask) }");
    dims.append_range(std::vector<DimRange>{{"past", 5, 5}, {"seq", 2, 2}});
    const auto result = TryOptimize({{"model.onnx", model.SerializeAsString()}}, {.dims = dims});
    return result ? Declared(*result) : result.error().message;
  };
  EXPECT_EQ(optimize("total", {}), "float[2]float[7]float[7]");
  EXPECT_THAT(optimize("total", {{"total", 1, 1}}), HasSubstr("'total' cannot be 1, since its parts make it 7"));
  EXPECT_EQ(optimize("seq", {}), "float[2]float[total]float[7]");
}

TEST(Sizes, ContradictionsAreRefused) {
  const auto refusal = [](const std::string& total, int64_t size) {
    const auto result = TryOptimize({{"model.onnx", Decoder(total).SerializeAsString()}},
                                    {.dims = {{"past", 5, 5}, {"seq", 2, 2}, {total, size, size}}});
    return result ? "" : result.error().message;
  };
  EXPECT_THAT(refusal("past + seq", 1), HasSubstr("'past + seq' cannot be 1, since its parts make it 7"));
  EXPECT_THAT(refusal("total", 6), HasSubstr("cannot take these sizes"));
  EXPECT_EQ(refusal("past + seq", 7), "");
}

TEST(Sizes, MistakesAreNamed) {
  EXPECT_THAT(Refusal({.dims = {{"length", 1, 1}}}), HasSubstr("it has batch, seq"));
  EXPECT_THAT(Refusal({.dims = {{"seq", 3, 2}}}), HasSubstr("the lower first"));
  EXPECT_THAT(Refusal({.dims = {{"seq", 9, 9}}}), HasSubstr("Add 'embed'"));
  EXPECT_THAT(Refusal({.input_shapes = {{"y", {1}}}}), HasSubstr("it has bias, x"));
  EXPECT_THAT(Refusal({.input_shapes = {{"x", {1}}}}), HasSubstr("float[batch,seq]"));
  EXPECT_THAT(Refusal({.input_shapes = {{"x", {1, 2}}, {"bias", {2}}}}), HasSubstr("two sizes"));
}

}  // namespace
}  // namespace whittle::test
