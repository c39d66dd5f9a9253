#include <gmock/gmock.h>

#include <algorithm>

#include "tests/service/workbench.h"

namespace whittle::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using Findings = Workbench;

constexpr const char* kTwoHeads =
    R"(g (float[N,4] x, float[N,4] bias) => (float[N,4] y, float[N,4] z) <float[4] w = {1,2,3,4}> {
  hidden = Mul(x, w) active = Sin(hidden) y = Cos(active) z = Add(active, bias) })";

TEST_F(Findings, ExplainGroupsWhatStayedWithItsFlagLargestFirst) {
  Save("a.onnx", R"(<ir_version: 8, opset_import: ["" : 14, "acme" : 1]>
    g (float[N,4] x, float[2] w) => (gelu, m3, s, f, big) <float[2] w = {1,2}, int64[1] n = {9000000},
        float root = {1.4142135}, float one = {1}, float half = {0.5}> {
      d = Div(x, root) e = Erf(d) p = Add(e, one) q = Mul(x, p) gelu = Mul(q, half)
      m1 = acme.Magic(x) m2 = acme.Magic(m1) m3 = acme.Magic(m2)
      s = Shape(x) f = Neg(w) big = ConstantOfShape(n) })");
  const Finished run = Run({"optimize", "a.onnx", "--dry-run", "--explain", "--report", "r.json"});
  EXPECT_THAT(run.out, AllOf(ContainsRegex("why:\n +3  acme::Magic is an unknown operator"),
                             HasSubstr("Gelu needs opset 20; see --opset 20"), HasSubstr("wrote nothing")));
  EXPECT_EQ(Query("[.explanations[].flag] | unique"),
            R"(["","--dim N=SIZE","--freeze-initializers","--max-growth","--opset 20"])");
  EXPECT_THAT(List(), ElementsAre("a.onnx", "r.json"));
}

TEST_F(Findings, ExplainTellsOfALayerNormalizationThatAHigherOpsetWouldFuse) {
  Save("a.onnx", R"(<ir_version: 8, opset_import: ["" : 14]>
    g (float[N,4] x) => (y) <float two = {2}, float tiny = {1e-5}, float[4] gain = {1,2,3,4}, float[4] shift = {4,3,2,1}> {
      mean = ReduceMean<axes = [-1]>(x) d = Sub(x, mean) square = Pow(d, two) variance = ReduceMean<axes = [-1]>(square)
      v = Add(variance, tiny) spread = Sqrt(v) n = Div(d, spread) scaled = Mul(n, gain) y = Add(scaled, shift) })");
  EXPECT_THAT(Run({"optimize", "a.onnx", "--dry-run", "--explain"}).out,
              HasSubstr("LayerNormalization needs opset 17; see --opset 17"));
  EXPECT_THAT(Run({"optimize", "a.onnx", "--dry-run", "--explain", "--opset=17", "--verify"}).out,
              AllOf(ContainsRegex("nodes +9 +1"), Not(HasSubstr("--opset")), HasSubstr("Verification: passed")));
}

TEST_F(Findings, AReportIsWrittenOnFailureToo) {
  WriteFile(folder_ / "a.onnx", "GGUF and more");
  EXPECT_EQ(Run({"optimize", "a.onnx", "out.onnx", "--report", "r.json", "--report", "r.html"}).status, 3);
  EXPECT_EQ(Query("[.failure.reason, .input.files[0].name]"), R"(["MODEL_INVALID","a.onnx"])");
  EXPECT_THAT(Read("r.html"), AllOf(HasSubstr("Failed."), HasSubstr("not an ONNX model")));
  EXPECT_EQ(Run({"optimize", "absent.onnx", "out.onnx", "--report", "r.json"}).status, 3);
  EXPECT_EQ(Query(".failure.reason"), "FILE_MISSING");
  EXPECT_EQ(Run({"optimize", ".", "--dry-run", "--skip=nothing", "--report", "r.json"}).status, 2);
  EXPECT_EQ(Query(".failure.reason"), "OPTION_INVALID");
}

TEST_F(Findings, ThePageStandsAloneAndNamesStayText) {
  const std::string name = "<script>alert(1)</script>\"'&\xff";
  onnx::ModelProto model = ParseModel(R"(<ir_version: 10, opset_import: ["" : 21, "acme" : 1]>
    g (float[N] x) => (float[N] y) { i = Identity(x) y = acme.Magic(i) })");
  onnx::NodeProto& node = *model.mutable_graph()->mutable_node(1);
  node.set_name(name);
  node.set_op_type(name);
  node.set_output(0, name);
  model.mutable_graph()->mutable_output(0)->set_name(name);
  Save("<img src=x>.onnx", model);
  ASSERT_EQ(
      Run({"optimize", "<img src=x>.onnx", "out.onnx", "--dim=N=1", "--allow-unverified", "--report", "r.html"}).status,
      0);
  EXPECT_THAT(Read("r.html"), AllOf(Not(ContainsRegex("<script|<img|<link|href=|url\\(")),
                                    HasSubstr(R"(&lt;script&gt;alert(1)&lt;/script&gt;&quot;&#39;&amp;\xff)"),
                                    HasSubstr("Verification: not checked."), HasSubstr("Operators"),
                                    HasSubstr("Nodes and time by pass"), HasSubstr("is now float[1], and was float[N]"),
                                    HasSubstr("is an unknown operator")));
}

TEST_F(Findings, ACutKeepsWhatItsEndsNeed) {
  Save("a.onnx", kTwoHeads);
  const auto cut = [&](Words flags) {
    flags.insert_range(flags.begin(), Words{"optimize", "a.onnx", "out.onnx", "--verify", "--report", "r.json"});
    EXPECT_EQ(Run(flags).err, "");
    EXPECT_EQ(CheckerError(ParseBinary(Read("out.onnx"))), "");
    return Query(
        R"([.output.size.nodes, (.interfaceChanges[] | .kind[5:8] + " " + .name + " " + .after)] | join(", "))");
  };
  EXPECT_EQ(cut({"--outputs", "hidden", "y"}), "3, ADD hidden float[N,4], REM bias , REM z ");
  EXPECT_EQ(cut({"--inputs", "active"}), "2, ADD active float[N,4], REM x ");
  EXPECT_EQ(cut({"--inputs", "hidden", "--outputs", "active"}),
            "1, ADD hidden float[N,4], ADD active float[N,4], REM bias , REM x , REM y , REM z ");
  EXPECT_EQ(cut({"--inputs", "w", "--unused-output", "z"}), "3, ADD w float[4], REM bias , REM z ");

  Save("b.onnx", "g (float[N,4] active) => (float[N,4] y) { y = Cos(active) }");
  cut({"--inputs", "active", "--outputs", "y"});
  EXPECT_EQ(Run({"verify", "b.onnx", "out.onnx"}).err, "");
}

TEST_F(Findings, AMisspeltValueSuggestsTheNearest) {
  Save("a.onnx", kTwoHeads);
  for (const char* flag : {"--inputs", "--outputs"}) {
    const Finished run = Run({"optimize", "a.onnx", "out.onnx", flag, "hiden"});
    EXPECT_EQ(run.status, 2);
    EXPECT_THAT(run.err, HasSubstr("the nearest is 'hidden'"));
  }
  EXPECT_THAT(Run({"optimize", "a.onnx", "out.onnx", "--unused-output", "y", "z"}).err,
              HasSubstr("no output would be left"));
}

TEST_F(Findings, ThePeersSpellingsMeanOurs) {
  Save("a.onnx", LayerModel());
  const auto options = [&](Words flags) {
    flags.insert_range(flags.begin(), Words{"optimize", "a.onnx", "out.onnx", "--report", "r.json"});
    EXPECT_EQ(Run(flags).err, "");
    return Query(".options");
  };
  const std::vector<std::pair<Words, Words>> pairs = {
      {{"--overwrite-input-shape", "x:2,64"}, {"--input-shape", "x:2,64"}},
      {{"--input-shapes", "2,64"}, {"--input-shape", "2,64"}},
      {{"--skip-optimization"}, {"--only", "prune,fold"}},
      {{"--skip-optimization", "fuse_bn_into_conv", "clean"}, {"--skip", "fold-batch-normalization,clean"}},
      {{"--skip-fuse-bn"}, {"--skip", "fold-batch-normalization"}},
      {{"--skip-constant-folding"}, {"--skip", "fold"}},
      {{"--save-as-external-data"}, {"--weights", "external"}},
      {{"--target-opset", "22"}, {"--opset", "22"}},
      {{"--model-check"}, {"--verify"}}};
  for (const auto& [theirs, ours] : pairs) {
    EXPECT_EQ(options(theirs), options(ours));
    EXPECT_THAT(ReadFile(SourcePath("docs/migrating.md")), HasSubstr("`" + theirs.front()));
  }
}

TEST_F(Findings, ASmallJobLoadsNoGrpcDriverOrRuntime) {
  Save("a.onnx", LayerModel());
  const Finished run = RunProgram({"env", "-u", "WHITTLE_SERVER", "--chdir", folder_.path(), "LD_DEBUG=libs",
                                   ProgramPath("whittle"), "optimize", "a.onnx", "b.onnx"});
  EXPECT_THAT(run.err, HasSubstr("libprotobuf"));
  // Nor is any library looked for in the current folder.
  EXPECT_THAT(run.err, Not(ContainsRegex("libgrpc|libpocl|libonnxruntime|trying file=[^/]")));
}

TEST_F(Findings, TheHelpFitsTwoScreens) {
  const std::string help = Run({"optimize", "--help"}).out;
  EXPECT_LE(std::ranges::count(help, '\n'), 66);
  EXPECT_THAT(help, AllOf(HasSubstr("Examples:\n  whittle optimize"), Not(ContainsRegex("[^\n]{101}"))));
}

}  // namespace
}  // namespace whittle::test
