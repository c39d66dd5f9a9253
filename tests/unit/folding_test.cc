// Folding at the size of weights: growth, failures, devices and the choice of passes.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/models.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using onnx::ModelProto;
using testing::HasSubstr;

ModelProto LowRankUpdate() {
  ModelProto model = ParseModel(R"(g (float[N,300] x) => (float[N,200] y) <float half = {0.5}> {
      p = MatMul(up, down) q = Mul(p, half) m = Add(w, q) t = Transpose(m) y = MatMul(x, t) })");
  AddWeight(model, "w", {200, 300});
  AddWeight(model, "up", {200, 4});
  AddWeight(model, "down", {4, 300});
  return model;
}

void ExpectSameAnswers(const ModelProto& model, const Optimized& result) {
  EXPECT_EQ(Difference(model.SerializeAsString(), result.bytes(), {RandomFeeds(model)}), "");
}

TEST(Folding, ASubgraphIsOnePlanThatStoresOnlyItsFrontier) {
  const ModelProto model = LowRankUpdate();
  const Optimized on_device = Optimize(model, {.device = Device::kOpenCl});
  EXPECT_EQ(on_device.summary.output.size.nodes, 1);
  ASSERT_EQ(on_device.summary.folds.size(), 1);
  EXPECT_EQ(on_device.summary.folds[0].backend, "opencl");
  EXPECT_EQ(on_device.summary.folds[0].nodes, 4);
  EXPECT_EQ(on_device.summary.folds[0].bytes, 200 * 300 * 4);
  ExpectSameAnswers(model, on_device);
  EXPECT_TRUE(Optimize(model, {.device = Device::kCpu}).bytes() == on_device.bytes());
}

TEST(Folding, ExactNumericsLeaveAProductOfReals) {
  const Optimized result = Optimize(LowRankUpdate(), {.numerics = Numerics::kExact});
  EXPECT_EQ(result.Count("MatMul"), 2);
  EXPECT_THAT(result.Declines("fold-constants"), testing::Contains(HasSubstr("--numerics exact")));
}

TEST(Folding, AReshapedWeightSharesItsBytes) {
  ModelProto model = ParseModel("g (float[1] x) => (y) <int64[1] flat = {-1}> { r = Reshape(w, flat) y = Add(x, r) }");
  AddWeight(model, "w", {300, 300});
  const Optimized result = Optimize(model);
  EXPECT_EQ(result.Count("Reshape"), 0);
  EXPECT_TRUE(result.summary.folds.empty());
  ExpectSameAnswers(model, result);
}

TEST(Folding, AFailureInALargeSubgraphKeepsOnlyItsDependants) {
  ModelProto model = ParseModel(R"(g (float[1] x) => (y) <int64[1] far = {9}> {
      n = Neg(w) [lookup] bad = Gather(n, far) a = Abs(bad) y = Add(x, a) })");
  AddWeight(model, "w", {2, 3000});
  for (const Device device : {Device::kCpu, Device::kOpenCl}) {
    const Optimized result = Optimize(model, {.device = device});
    EXPECT_EQ(result.Count("Neg"), 0);
    EXPECT_EQ(result.summary.output.size.nodes, 3);
    ASSERT_EQ(result.summary.warnings.size(), 1);
    EXPECT_EQ(result.summary.warnings[0].message, "Gather 'lookup' stays in the graph: an index is out of range");
  }
}

TEST(Folding, QuantizedWeightsStayQuantized) {
  ModelProto model = ParseModel("g (float[1] x) => (y) { f = Cast <to = 1> (w) y = Mul(x, f) }");
  onnx::TensorProto& weight = AddWeight(model, "w", {500});
  weight.set_data_type(onnx::TensorProto::INT8);
  weight.set_dims(0, 2000);
  EXPECT_EQ(Optimize(model).Count("Cast"), 1);
}

TEST(Growth, AWeightThatIsStillReadIsNotStoredTwice) {
  ModelProto model = ParseModel("g (int64[N] i) => (y) { e = Gather(w, i) t = Transpose(w) y = MatMul(e, t) }");
  AddWeight(model, "w", {1000, 300});
  EXPECT_EQ(Optimize(model).Count("Transpose"), 1);
  EXPECT_EQ(Optimize(model, {.max_growth_bytes = 2 << 20}).Count("Transpose"), 1);
  EXPECT_EQ(Optimize(model, {.max_growth_bytes = 2 << 20, .skip = {"tie"}}).Count("Transpose"), 0);
}

TEST(Growth, AWeightCutIntoPiecesCostsNothing) {
  ModelProto model = ParseModel(R"(g (float[1] x) => (y) <int64 i = {0}, int64 j = {1}> {
      a = Gather(w, i) b = Gather(w, j) y = Sum(x, a, b) })");
  AddWeight(model, "w", {2, 400000});
  const Optimized result = Optimize(model, {.max_growth_bytes = 0});
  EXPECT_EQ(result.Count("Gather"), 0);
  ExpectSameAnswers(model, result);
}

TEST(Growth, TheLimitHoldsForManySmallFoldsAndForValueInfo) {
  std::string nodes = "v0 = Relu(x)\n";
  for (int i = 0; i < 300; ++i) {
    nodes +=
        fmt::format("k{0} = ConstantOfShape <value = float[1] {{{0}.5}}> (size) v{1} = Add(v{0}, k{0})\n", i, i + 1);
  }
  const ModelProto model = ParseModel("g (float[1000] x) => (v300) <int64[1] size = {1000}> {" + nodes + "}");
  for (const int64_t limit : {0, 3000, 50000, 400000}) {
    const Optimized result = Optimize(model, {.max_growth_bytes = limit});
    EXPECT_LE(result.bytes().size(), model.ByteSizeLong() + limit);
    EXPECT_LE(result.Count("ConstantOfShape"), 300 - limit / 5000);
    ExpectSameAnswers(model, result);
  }
}

TEST(Growth, TheLimitHoldsWhenALongNameReplacesAShortOne) {
  const std::string name(2000, 'x');
  std::string reads = "a";
  for (int i = 0; i < 100; ++i) reads += ", a";
  const ModelProto model =
      ParseModel("g (float " + name + ") => (y) { a = Identity(" + name + ") y = Sum(" + reads + ") }");
  const Optimized result = Optimize(model);
  EXPECT_LE(result.bytes().size(), model.ByteSizeLong() + (64 << 10));
  EXPECT_EQ(result.summary.warnings.at(0).code, "GROWTH_LIMIT");
}

TEST(Selection, SkippingFoldingCoversLargeConstantsToo) {
  for (const char* name : {"fold", "fold-constants", "materialize"}) {
    EXPECT_EQ(Optimize(LowRankUpdate(), {.skip = {name}}).summary.output.size.nodes, 5) << name;
    EXPECT_EQ(Optimize(LowRankUpdate(), {.only = {name}}).summary.output.size.nodes, 1) << name;
  }
  EXPECT_EQ(Optimize(LowRankUpdate(), {.only = {"clean"}}).summary.output.size.nodes, 5);
}

TEST(Selection, ANewerOpsetIsLeftAloneWithAWarning) {
  const Optimized result = Optimize(
      ParseModel(R"(<ir_version: 99, opset_import: ["" : 99]> g (float x) => (y) { a = Identity(x) y = Neg(a) })"));
  EXPECT_EQ(result.Count("Identity"), 1);
  EXPECT_EQ(result.summary.warnings.at(0).code, "OPSET_TOO_NEW");
}

}  // namespace
}  // namespace whittle::test
