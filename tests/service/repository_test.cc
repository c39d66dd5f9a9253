// Folders whose models differ, and the hints that a first run gives.
#include <gmock/gmock.h>

#include "tests/service/workbench.h"
#include "tests/support/npz.h"

namespace whittle::test {
namespace {

using testing::AllOf, testing::ContainsRegex, testing::ElementsAre, testing::EndsWith, testing::HasSubstr, testing::Not;

class Repository : public Workbench {
 protected:
  void SetUp() override {
    Save("in/encoder.onnx", "g (float[N,2] audio) => (float[N,2] state) { a = Identity(audio) state = Tanh(a) }");
    Save("in/decoder.onnx", R"(g (float[N,T] ids) => (float[N,T] logits, float[N,T] present_0, float[N,T] present_1) {
      logits = Tanh(ids) present_0 = Neg(ids) present_1 = Abs(ids) })");
    WriteFile(folder_ / "in/config.json", "{}");
    WriteFile(folder_ / "audio.npz", Npz({{"audio", Npy("<f4", "(1, 2)", BytesOf<float>({1, 2}))}}));
  }
};

TEST_F(Repository, ASettingAppliesToTheModelsThatItFits) {
  const Server server;
  for (const std::string& address : {std::string(), server.address()}) {
    const Finished run = Run({"optimize", "in", "out", "--dim", "T=3,N=1", "--sample", "audio.npz", "--report",
                              "r.json", "--server", address, "--unused-output", "present_*"});
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(Query("[.models[].summary | [.options.dims[].name], .verification.verdict, (.warnings | length)]"),
              R"([["T","N"],"VERDICT_PASSED",1,["N"],"VERDICT_PASSED",2])");
    EXPECT_THAT(run.err, HasSubstr("decoder.onnx: --sample is left out, since the sample has an array 'audio'"));
    EXPECT_THAT(Run({"inspect", "out/decoder.onnx"}).out, AllOf(HasSubstr("float[1,3]"), Not(HasSubstr("present"))));
  }
  ASSERT_EQ(
      Run({"optimize", "in", "half", "--dtype", "fp16", "--calibration", "audio.npz", "--report", "r.json"}).status, 0);
  EXPECT_EQ(Query("[.models[].summary.accuracy.realInputs]"), "[false,true]");
}

TEST_F(Repository, ASettingThatFitsNoneWritesNothing) {
  WriteFile(folder_ / "other.npz", Npz({{"video", Npy("<f4", "(1, 2)", BytesOf<float>({1, 2}))}}));
  for (const std::string flag : {"--dim=M=1", "--sample=other.npz", "--calibration=other.npz",
                                 "--input-shape=video:1,2", "--unused-output=past*", "--last-token"}) {
    const Finished run = Run({"optimize", "in", "out", "--dtype=fp16", "--dim=T=3", flag});
    EXPECT_EQ(run.status, 2);
    EXPECT_THAT(run.err, HasSubstr(flag.substr(0, flag.find('=')) + " fits no model of the folder"));
    EXPECT_FALSE(fs::exists(folder_ / "out"));
  }
}

TEST_F(Repository, ASettingThatFitsNoneNamesTheBrokenModelThatItMayBeFor) {
  WriteFile(folder_ / "in/decoder.onnx", Read("in/decoder.onnx").substr(0, 60));
  const Finished run = Run({"optimize", "in", "out", "--dim=T=3"});
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("It may be meant for decoder.onnx, which cannot be read: "));
}

TEST_F(Repository, TheLastTokenIsForTheDecoderAlone) {
  Save("in/decoder.onnx", "g (float[N,T,4] x) => (float[N,T,4] logits) { logits = Tanh(x) }");
  ASSERT_EQ(Run({"optimize", "in", "out", "--last-token"}).status, 0);
  EXPECT_EQ(Run({"verify", "in", "out"}).status, 4);
  EXPECT_EQ(Run({"verify", "in", "out", "--last-token"}).status, 0);
}

TEST_F(Repository, TheSummarySaysWhatWasWrittenAndWhatWasCopied) {
  WriteFile(folder_ / "in/broken.onnx", "");
  EXPECT_THAT(Run({"optimize", "in", "out"}).out,
              AllOf(HasSubstr("Wrote 2 new models to out"),
                    EndsWith("Copied, not optimized: broken.onnx\nCopied 1 other file\n")));
  // The earlier copy stays.
  EXPECT_THAT(Run({"optimize", "in", "out"}).out, Not(HasSubstr("not optimized")));
  EXPECT_THAT(Run({"optimize", "in", "--in-place"}).out,
              AllOf(HasSubstr("Replaced 2 models in in"), Not(HasSubstr("Copied"))));
}

TEST_F(Repository, VerifyAndInspectTakeFolders) {
  ASSERT_EQ(Run({"optimize", "in", "out"}).status, 0);
  EXPECT_EQ(Run({"verify", "in", "out", "--sample", "audio.npz"}).status, 0);
  Save("out/encoder.onnx", "g (float[N,2] audio) => (float[N,2] state) { state = Sin(audio) }");
  const Finished run = Run({"verify", "in", "out", "--report", "r.json"});
  EXPECT_EQ(run.status, 4);
  EXPECT_THAT(run.out, AllOf(ContainsRegex("decoder.onnx +passed"), ContainsRegex("encoder.onnx +failed")));
  EXPECT_EQ(Query("[.models[].summary.verification.verdict]"), R"(["VERDICT_PASSED","VERDICT_FAILED"])");
  EXPECT_THAT(Run({"render", "r.json"}).out, HasSubstr("Verification: failed"));
  fs::remove(folder_ / "out/encoder.onnx");
  EXPECT_EQ(Run({"verify", "in", "out"}).status, 3);
  EXPECT_EQ(Run({"verify", "in", "out/decoder.onnx"}).status, 2);
  EXPECT_THAT(Run({"inspect", "in"}).out,
              AllOf(HasSubstr("== decoder.onnx"), HasSubstr("== encoder.onnx"), HasSubstr("audio")));
}

using Hints = Workbench;

TEST_F(Hints, AMistypedFlagIsNamed) {
  EXPECT_THAT(Run({"optimize", "a.onnx", "-o", "b.onnx", "--opst", "23"}).err, HasSubstr("did you mean --opset?"));
  EXPECT_THAT(Run({"verify", "a.onnx", "b.onnx", "--rtoll=1"}).err, HasSubstr("did you mean --rtol?"));
  EXPECT_THAT(Run({"optimize", "a.onnx", "b.onnx", "--fp16"}).err, HasSubstr("did you mean --dtype fp16?"));
  EXPECT_THAT(Run({"optimize", "a.onnx", "b.onnx", "--zebra"}).err, Not(HasSubstr("did you mean")));
}

TEST_F(Hints, ANameOnTheHubWithoutItsSchemeIsPointedOut) {
  EXPECT_THAT(Run({"inspect", "own/net"}).err, HasSubstr("hf://own/net"));
  EXPECT_THAT(Run({"inspect", "https://huggingface.co/own/net/blob/v1/a.onnx"}).err,
              HasSubstr("hf://own/net@v1/a.onnx"));
}

TEST_F(Hints, ANameThatLooksLikeAPatternMeansThatOutputAlone) {
  onnx::ModelProto model = ParseModel("g (float[2] x) => (float[2] a, float[2] y0) { a = Neg(x) y0 = Abs(x) }");
  model.mutable_graph()->mutable_output(0)->set_name("y[0]");
  model.mutable_graph()->mutable_node(0)->set_output(0, "y[0]");
  Save("a.onnx", model);
  ASSERT_EQ(Run({"optimize", "a.onnx", "b.onnx", "--unused-output", "y[0]"}).status, 0);
  EXPECT_EQ(ParseBinary(Read("b.onnx")).graph().output(0).name(), "y0");
}

TEST_F(Hints, TheSummaryEndsWithTheSizeThatFloat16WouldGive) {
  Save("a.onnx", LayerModel(1024));
  EXPECT_THAT(Run({"optimize", "a.onnx", "b.onnx"}).out,
              EndsWith("Next: --dtype fp16 would give about 2.0 MiB, and measure the loss\n"));
  EXPECT_THAT(Run({"optimize", "a.onnx", "b.onnx", "--dtype", "fp16"}).out,
              AllOf(ContainsRegex("bytes .* 2.0 MiB"), HasSubstr("Next: --quantize")));
  Save("a.onnx", LayerModel(4));
  EXPECT_THAT(Run({"optimize", "a.onnx", "b.onnx"}).out, HasSubstr("Next: --verify"));
  EXPECT_THAT(Run({"optimize", "a.onnx", "b.onnx", "--verify"}).out, Not(HasSubstr("Next")));
}

TEST_F(Hints, ASmallModelDoesNotGrowForValueInfo) {
  Save("a.onnx", "g (float[N,3] x) => (float[N,3] y) { a = Sin(x) b = Cos(a) c = Tanh(b) y = Exp(c) }");
  ASSERT_EQ(Run({"optimize", "a.onnx", "b.onnx"}).status, 0);
  EXPECT_LE(Read("b.onnx").size(), Read("a.onnx").size());
  // What the model declared stays.
  Save("a.onnx", "g (float[N,3] x) => (float[N,3] y) <float[N,3] b> { a = Sin(x) b = Cos(a) c = Tanh(b) y = Exp(c) }");
  ASSERT_EQ(Run({"optimize", "a.onnx", "b.onnx"}).status, 0);
  EXPECT_THAT(ParseBinary(Read("b.onnx")).graph().value_info(),
              ElementsAre(testing::Property(&onnx::ValueInfoProto::name, "b")));
}

TEST_F(Hints, TritonIsWarnedOfOnlyWhereItsConfigNoLongerFits) {
  Save("net/1/model.onnx", "g (float[N,T] x) => (float[N,T] y, float[N,T] z) { y = Neg(x) z = Abs(x) }");
  const auto warnings = [&](const std::string& config, const std::string& flag) {
    WriteFile(folder_ / "net/config.pbtxt",
              "# Of a test\nbackend: \"onnxruntime\" instance_group [{ kind: KIND_CPU }]\n" + config);
    return Run({"optimize", "net/1/model.onnx", "--dry-run", flag}).err;
  };
  const std::string dynamic =
      R"(max_batch_size: 8 input [{ name: "x" data_type: TYPE_FP32 dims: [-1] }] output [{ name: "y" dims: -1 }])";
  EXPECT_THAT(warnings(dynamic, "--dim=T=4"),
              AllOf(HasSubstr("'x' as float[N,4]; in config.pbtxt, give it the dims [4]"), Not(HasSubstr("'z'"))));
  EXPECT_THAT(warnings(dynamic, "--dim=N=1"), HasSubstr("set max_batch_size to 0"));
  EXPECT_THAT(warnings(dynamic, "--unused-output=y"), HasSubstr("'y' is gone"));
  EXPECT_EQ(warnings(dynamic, "--unused-output=z"), "");
  EXPECT_EQ(
      warnings(R"(max_batch_size: 8 input { name: "x" dims: 4 } output { name: "y" dims: [2,2] reshape { shape: 4 } })",
               "--dim=T=4"),
      "");
  EXPECT_EQ(warnings(R"(parameters [{ key: "a[" value: { string_value: "1" } }])", "--dim=T=4"), "");
  EXPECT_THAT(warnings("input {", "--dim=T=4"), HasSubstr("config.pbtxt cannot be read"));
}

}  // namespace
}  // namespace whittle::test
