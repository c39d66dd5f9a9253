#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/service/workbench.h"
#include "tests/support/npz.h"

namespace whittle::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Verify : public Workbench {
 protected:
  Finished Compare(const std::string& first, const std::string& second, const Words& flags = {}) const {
    Save("a.onnx", first);
    Save("b.onnx", second);
    Words words = {"verify", "a.onnx", "b.onnx", "--report", "r.json"};
    words.append_range(flags);
    return Run(words);
  }

  void ExpectPasses(const std::string& text) const {
    Save("a.onnx", text);
    const Finished run = Run({"optimize", "a.onnx", "--dry-run", "--verify", "--report", "r.json"});
    EXPECT_EQ(run.err, "") << text;
    EXPECT_EQ(Query(".verification.verdict"), "VERDICT_PASSED") << text;
  }

  void ExpectNotChecked(const std::string& text, const std::string& reason) const {
    Save("a.onnx", text);
    const Finished run = Run({"optimize", "a.onnx", "out.onnx", "--verify", "--report", "r.json"});
    EXPECT_EQ(run.status, 5) << text;
    EXPECT_THAT(run.err, AllOf(HasSubstr(reason), HasSubstr("--allow-unverified")));
    EXPECT_EQ(Query(".verification.verdict + .failure.reason"), "VERDICT_NOT_CHECKEDVERIFICATION_UNSUPPORTED");
    EXPECT_FALSE(fs::exists(folder_ / "out.onnx"));
  }

  // The fault lies among many sound rewrites.
  Finished OptimizeWithPlantedRules(const std::string& nodes, const Words& flags) const {
    std::string before;
    std::string after;
    for (int i = 0; i < 9; ++i) {
      before += fmt::format("a{} = Identity(a{}) ", i + 1, i);
      after += fmt::format("n{0} = Neg(b{0}) m{0} = Neg(n{0}) b{1} = Sin(m{0}) ", i, i + 1);
    }
    Save("a.onnx",
         "g (float[N,8,8] a0) => (float[N,8,8] b9) <float[8] s = {1,2,3,4,3,2,1,2}> {" + before + nodes + after + "}");
    Words words = {"optimize", "a.onnx", "out.onnx", "--verify", "--report", "r.json"};
    words.append_range(flags);
    return Run(words, "../tests/whittle-planted");
  }
};

TEST_F(Verify, APlantedRuleIsNamedAndNothingIsWritten) {
  const std::map<std::string, std::string> faults = {
      {"planted-epsilon", "b0 = LayerNormalization<epsilon = 1e-6>(a9, s)"},
      {"planted-axes", "b0 = Transpose<perm = [0,2,1]>(a9)"}};
  for (const auto& [rule, node] : faults) {
    const Finished run = OptimizeWithPlantedRules(node, {"--allow-unverified"});
    EXPECT_EQ(run.status, 4) << run.out;
    EXPECT_THAT(run.err,
                AllOf(HasSubstr("the answers differ"), HasSubstr(" of 'b0'"), HasSubstr("--skip " + rule + ",")));
    EXPECT_THAT(List(), ElementsAre("a.onnx", "r.json"));
    EXPECT_EQ(Query("[.verification.verdict, .verification.culprits[].ruleName]"),
              R"(["VERDICT_FAILED",")" + rule + "\"]");
    EXPECT_EQ(OptimizeWithPlantedRules(node, {"--skip", rule}).status, 0);
    fs::remove(folder_ / "out.onnx");
  }
}

TEST_F(Verify, TwoPlantedRulesAreBothNamed) {
  const Finished run =
      OptimizeWithPlantedRules("t = Transpose<perm = [0,2,1]>(a9) b0 = LayerNormalization<epsilon = 1e-6>(t, s)", {});
  EXPECT_THAT(run.err, HasSubstr("--skip planted-axes,planted-epsilon"));
}

TEST_F(Verify, AResultThatDoesNotLoadIsNoVerdictAndIsNeverLetThrough) {
  const Finished run = OptimizeWithPlantedRules("b0 = Atan(a9)", {"--allow-unverified"});
  EXPECT_EQ(run.status, 5);
  EXPECT_THAT(run.err, AllOf(HasSubstr("runs the original and not the result"), HasSubstr("--skip planted-attribute")));
  EXPECT_THAT(List(), ElementsAre("a.onnx", "r.json"));
}

TEST_F(Verify, ACastFromHalfToHalfIsNoObstacle) {
  ExpectPasses(R"(g (float16[N,4] x) => (float16[N,4] y) <float16[N,4] s, float16[N,4] c, float16[N,4] d> {
      s = Softmax(x) c = Cast <to = 10> (s) d = Cast <to = 10> (c) y = Mul(d, x) })");
}

TEST_F(Verify, InputsAreValidForWhatTheModelDoesWithThem) {
  ExpectPasses(
      "g (int64[B,S] ids) => (y) <float[3,2] table = {1,2,3,4,5,6}> { r = Identity(ids) y = Gather(table, r) }");
  ExpectPasses("g (float[N] x) => (y) { l = Log(x) s = Sqrt(l) n = Sqrt(x) y = Sum(n, n) }");
  ExpectPasses("g (float[N,M] a, float[P,Q] b) => (y) { y = MatMul(a, b) }");
  ExpectPasses(
      "g (bool c, float[2] x) => (y) { y = If(c) <then_branch = t () => (p) { p = Neg(x) }, else_branch = e () => (q) "
      "{ q = Abs(x) }> }");
  ExpectPasses("g (bool c) => (y) { y = Not(c) }");
  ExpectPasses(
      "g (string[N] s, float[2] x) => (t, list, size) { t = StringConcat(s, s) list = SequenceConstruct(x, x) size = "
      "Shape(x) }");
  ExpectPasses(
      "g (float[B,1,H,W] image) => (y) <float[1,1,2,2] w = {1,2,3,4}> { y = Conv<strides = [16,16], dilations = "
      "[20,20]>(image, w) }");
}

TEST_F(Verify, SizesAgreeWithEachOtherAndVary) {
  ExpectPasses(
      "g (float[B,new] x, float[B,past] cache, int64[B,total] mask) => (y) { all = Concat<axis = 1>(cache, x) m = "
      "Cast<to = 1>(mask) y = Mul(all, m) }");
  EXPECT_EQ(Query(".verification.trials[:3]"),
            R"(["cache[2,9] mask[2,16] x[2,7]","cache[1,3] mask[1,4] x[1,1]","cache[3,14] mask[3,26] x[3,12]"])");
}

TEST_F(Verify, AMaskHasPaddingThatShowsItsLoss) {
  const std::string head = "g (float[B,S] x, int64[B,S] attention_mask) => (y) { m = Cast<to = 1>(attention_mask) ";
  EXPECT_EQ(Compare(head + "y = Mul(x, m) }", head + "y = Identity(x) }").status, 4);
}

TEST_F(Verify, FaultsThatOnlySomeValuesShowAreFound) {
  const std::string norm = "g (float[N,2,L] x) => (y) <float[2] s = {1,2}> { y = InstanceNormalization";
  EXPECT_EQ(Compare(norm + "(x, s, s) }", norm + "<epsilon = 1e-6>(x, s, s) }").status, 4);
  const std::string with_default = "g (float[2] x, float[2] w) => (y) <float[2] w = {1,2}, float[2] k = {1,2}> ";
  EXPECT_EQ(Compare(with_default + "{ y = Mul(x, w) }", with_default + "{ y = Mul(x, k) }").status, 4);
  const std::string masked = "g (float[N,4] x) => (y) <float[4] m = {0,-1e9,-1e9,-1e9}> { ";
  EXPECT_EQ(Compare(masked + "y = Add(x, m) }", masked + "y = Sub(m, x) }").status, 4);
}

TEST_F(Verify, RandomNodesAreSeededAlikeButEachForItself) {
  const std::string head = "g (float[50] x) => (y) { i = Identity(x) a = RandomNormalLike(i) s = Add(a, x) ";
  ExpectPasses(head + "b = RandomNormalLike(i) y = Sub(s, b) }");
  EXPECT_EQ(Compare(head + "b = RandomNormalLike(i) y = Sub(s, b) }", head + "y = Sub(s, a) }").status, 4);
}

TEST_F(Verify, TheToleranceFollowsTheTypesAndTheFlags) {
  const auto model = [](const std::string& type, int number, const std::string& factor) {
    return fmt::format("g ({0}[N] x) => ({0}[N] y) <double k = {{{2}}}> {{ c = Cast<to = {1}>(k) y = Mul(x, c) }}",
                       type, number, factor);
  };
  const auto status = [&](const std::string& type, int number, const std::string& factor, const Words& flags = {}) {
    return Compare(model(type, number, "1.0"), model(type, number, factor), flags).status;
  };
  EXPECT_EQ(status("double", 11, "1.00001"), 4);
  EXPECT_EQ(status("float", 1, "1.00001"), 0);
  EXPECT_EQ(status("float", 1, "1.004"), 4);
  EXPECT_THAT(Query(".verification.outputs[0] | [.name, .relativeTolerance, .largestError > 0.004]"),
              R"(["y",0.0001,true])");
  EXPECT_EQ(status("float", 1, "1.004", {"--rtol", "0.01"}), 0);
  EXPECT_EQ(status("float", 1, "1.004", {"--rtol", "0", "--atol", "1"}), 0);
  EXPECT_EQ(status("float16", 10, "1.004"), 0);
  EXPECT_EQ(status("bfloat16", 16, "1.02"), 0);
  EXPECT_EQ(status("bfloat16", 16, "1.2"), 4);
  EXPECT_EQ(status("int64", 7, "2"), 4);
  EXPECT_EQ(status("float", 1, "1.0", {"--rtol=-1"}), 2);
}

TEST_F(Verify, AnotherInterfaceShapeOrNaNFails) {
  const std::string first = "g (float[N] x) => (y) { y = Abs(x) }";
  EXPECT_THAT(Compare(first, "g (float[N] x) => (z) { z = Abs(x) }").err, HasSubstr("lacks the output 'y'"));
  EXPECT_THAT(Compare(first, "g (float[N] w) => (y) { y = Abs(w) }").err, HasSubstr("needs an input 'w'"));
  EXPECT_THAT(Compare(first, "g (float[N] x) => (y) { y = Concat<axis = 0>(x, x) }").err, HasSubstr("it is float["));
  EXPECT_THAT(Compare(first, "g (float[N] x) => (y) { r = Sqrt(x) y = Mul(r, r) }").err,
              ContainsRegex("is -?nan, not"));
  EXPECT_EQ(Query(".failure.reason"), "VERIFICATION_FAILED");
  EXPECT_EQ(Compare(first, "g (float[5] x) => (y) { y = Abs(x) }").status, 0);
}

TEST_F(Verify, WhatProvesNothingIsNotChecked) {
  ExpectNotChecked("g (float[2] x) => (y) { z = Sub(x, x) y = Div(z, z) }", "is all NaN");
  ExpectNotChecked("g (float[N] x) => (y, z) { y = Shape(x) z = Sub(x, x) }", "'z' does not depend on the inputs");
  ExpectNotChecked("g (float[2] x) => (y) { y = Constant<value = float {1}>() }", "does not depend on the inputs");
  ExpectNotChecked(
      R"(<ir_version: 10, opset_import: ["" : 21, "acme" : 1]> g (float[2] x) => (float[2] y) { y = acme.Magic(x) })",
      "cannot load the original");
  ExpectNotChecked("g (float[N] x) => (y) <int64[2] s = {997, -1}> { y = Reshape(x, s) }",
                   "does not run on any of the inputs");
  ExpectNotChecked("g (seq(float[2]) x) => (y) { y = ConcatFromSequence<axis = 0>(x) }", "no values can be made");

  const Finished waived = Run({"optimize", "a.onnx", "out.onnx", "--allow-unverified"});
  EXPECT_EQ(waived.status, 0);
  EXPECT_THAT(waived.err, HasSubstr("warning: the answers were not checked"));
  EXPECT_TRUE(fs::exists(folder_ / "out.onnx"));
}

TEST_F(Verify, AnOutputThatNeverMovesIsStillCompared) {
  const std::string head = "g (float[N] x) => (y, z) { y = Neg(x) ";
  ExpectPasses(head + "z = Sub(x, x) }");
  EXPECT_EQ(Compare(head + "z = Sub(x, x) }", head + "z = Div(x, x) }").status, 4);
}

TEST_F(Verify, InputsAreSoughtThatMoveTheOutputs) {
  const auto model = [](const std::string& limit) {
    return "g (float[N,2] x) => (y) <float[2] limit = {" + limit + "}> { y = Greater(x, limit) }";
  };
  ExpectPasses(model("750, 13000"));
  EXPECT_EQ(Compare(model("750, 13000"), model("7500, 130000")).status, 4);
}

// It answers next to 0 on noise, where only its rounding errors would be compared.
TEST_F(Verify, ADetectorIsShownSomethingToDetect) {
  const auto model = [](const std::string& gain) {
    return "g (float[1,1,64,64] x) => (y) <float bias = {-40}, float gain = {" + gain + R"(}> {
        p = AveragePool <kernel_shape = [8,8], strides = [8,8]> (x) m = Mul(p, gain) z = Add(m, bias) y = Sigmoid(z) })";
  };
  ExpectPasses(model("16"));
  EXPECT_EQ(Compare(model("16"), model("15.9")).status, 4);
}

// ONNX Runtime overlooks that the empty part has another shape, and leaves its share of the result unwritten.
TEST_F(Verify, AModelNeverDiffersFromItself) {
  const std::string head = "g (float[2,2] x) => (y) <int64[1] first = {0}, float[2,2] k = {1,2,3,4}> { ";
  const std::string text = head + R"(n = NonZero(first) s = Shape <start = 1> (n) e = Slice(k, first, s)
      y = Concat <axis = 1> (x, e) })";
  EXPECT_EQ(Compare(text, text).status, 0);
  EXPECT_THAT(Compare(text, head + "y = Concat <axis = 1> (x, k) }").err,
              HasSubstr("does not give the same answers twice"));
}

TEST_F(Verify, EachRemedyIsAFlagOfThatCommandAndWasNotGivenAlready) {
  const std::string still = "g (float[2] x) => (y) { y = Sub(x, x) }";
  WriteFile(folder_ / "in.npz", Npz({{"x", Npy("<f4", "(2,)", "12341234")}}));
  EXPECT_THAT(Compare(still, still).err, HasSubstr("--sample"));
  EXPECT_THAT(Compare(still, still, {"--sample", "in.npz"}).err, Not(HasSubstr("--sample")));
  const std::string sequence = "g (seq(float[2]) x) => (y) { y = ConcatFromSequence<axis = 0>(x) }";
  EXPECT_THAT(Compare(sequence, sequence).err, Not(HasSubstr("--")));
}

TEST_F(Verify, TheResultMustLoadInADefaultSession) {
  const auto model = [](int opset) {
    return fmt::format(R"(<ir_version: 10, opset_import: ["" : {}]> g (float[2,3] x) => (float[3,2] y)
        <float s = {{0.02}}, int8 z = {{0}}> {{ q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) y = Transpose(d) }})",
                       opset);
  };
  EXPECT_THAT(Compare(model(13), model(21)).err, HasSubstr("with its own optimizations on"));
  EXPECT_THAT(Run({"optimize", "a.onnx", "out.onnx", "--opset=21"}).err, HasSubstr("give --opset at most 20"));
}

TEST_F(Verify, AModelThatAmplifiesRoundingIsNotChecked) {
  const std::string head = "g (float[50] x) => (y) <float k = {1e7}, float h = {3.3}> { ";
  const Finished run =
      Compare(head + "p = Mul(x, k) q = Mul(p, h) y = Sin(q) }", head + "p = Mul(x, h) q = Mul(p, k) y = Sin(q) }");
  EXPECT_EQ(run.status, 5);
  EXPECT_THAT(run.err, HasSubstr("last bits"));
}

TEST_F(Verify, ASampleIsUsedAndAMisfitIsNamed) {
  const Server server;
  Save("a.onnx", "g (float[N] x) => (y) <int64[2] s = {997, -1}> { i = Identity(x) y = Reshape(i, s) }");
  const auto run = [&](const std::string& sample, const std::string& address = "") {
    WriteFile(folder_ / "in.npz", sample);
    return Run({"optimize", "a.onnx", "--dry-run", "--sample", "in.npz", "--report", "r.json", "--server", address});
  };
  const std::string good =
      Npz({{"x", Npy("<f8", "(997,)", BytesOf(std::vector<double>(997, 0.3)))}}, /*is_compressed=*/true);
  for (const std::string& address : {std::string(), server.address()}) {
    EXPECT_EQ(run(good, address).err, "");
    EXPECT_EQ(Query("[.verification.trials, (.input.files | length)]"), R"([["x[997]"],1])");
  }
  EXPECT_THAT(run(Npz({{"arr_0", Npy("<f4", "(1,)", "1234")}})).err,
              HasSubstr("name each array after its input, such as 'x'"));
  EXPECT_THAT(run(Npz({{"x", Npy("<f4", "(1, 1)", "1234")}})).err,
              HasSubstr("is float[1,1], and the model takes float[N]"));
  EXPECT_THAT(run(Npz({{"x", Npy("|O", "(1,)", "")}})).err, HasSubstr("pickled"));
  EXPECT_THAT(run(Npz({{"x", Npy("<f4", "(2,)", "1234")}})).err, HasSubstr("cut short"));
  EXPECT_THAT(run(Npz({{"x", Npy("<f4", "(1,)", "1234")}})).err, HasSubstr("does not run on the sample"));
  EXPECT_EQ(run(good.substr(0, 60)).status, 2);
}

TEST_F(Verify, ACutAResizedModelAndExternalDataAreChecked) {
  onnx::ModelProto model = LayerModel();
  Files files;
  for (const int weight : {0, 1}) MoveToFile(*model.mutable_graph()->mutable_initializer(weight), "sub/w", files);
  WriteFile(folder_ / "sub/w", files["sub/w"]);
  Save("a.onnx", model);
  for (const char* flag : {"--dim=N=2..3", "--input-shape=5,64", "--inputs=p", "--numerics=exact"}) {
    const Finished run = Run({"optimize", "a.onnx", "out.onnx", "--verify", flag});
    EXPECT_THAT(run.out, HasSubstr("Verification: passed")) << flag << run.err;
  }
}

// The runtime would look for such a location in the worker's own folder.
TEST_F(Verify, ALocationInASubgraphIsNeverAPath) {
  onnx::ModelProto model = ParseModel(
      "g (bool c, float[4096] x) => (y) { y = If(c) <then_branch = t () => (p) { p = Add(x, w) }, else_branch = e () "
      "=> (q) { q = Abs(x) }> }");
  Files files;
  MoveToFile(AddWeight(model, "w", {4096}), "w.bin", files);
  model.mutable_graph()->mutable_node(0)->mutable_attribute(0)->mutable_g()->mutable_initializer()->Swap(
      model.mutable_graph()->mutable_initializer());
  WriteFile(folder_ / "w.bin", files["w.bin"]);
  Save("a.onnx", model);
  EXPECT_EQ(Run({"optimize", "a.onnx", "out.onnx", "--verify", "--server", Server().address()}).err, "");
}

TEST_F(Verify, AServerCanRequireItAndSendsNothingElse) {
  const Server server({"--require-verification"});
  Save("good.onnx", LayerModel());
  Save("void.onnx", "g (float[2] x) => (y) { y = Sub(x, x) }");
  EXPECT_THAT(Run({"optimize", "good.onnx", "out.onnx", "--server", server.address()}).out,
              HasSubstr("Verification: passed"));
  const Finished refused = Run({"optimize", "void.onnx", "no.onnx", "--rtol=1e9", "--allow-unverified", "--report",
                                "r.json", "--server", server.address()});
  EXPECT_EQ(refused.status, 5);
  EXPECT_EQ(Query("[.verification.outputs[0].verdict, .failure.reason, .options.rtol]"),
            R"(["VERDICT_NOT_CHECKED","VERIFICATION_UNSUPPORTED",null])");
  EXPECT_EQ(server.Records("[.verdict, .sent_bytes > 0]"),
            "[\"VERDICT_PASSED\",true]\n[\"VERDICT_NOT_CHECKED\",false]\n");
  EXPECT_THAT(List(), ElementsAre("good.onnx", "out.onnx", "r.json", "void.onnx"));
}

}  // namespace
}  // namespace whittle::test
