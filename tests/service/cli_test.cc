#include <gmock/gmock.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "tests/service/fixtures.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Cli : public testing::Test {
 protected:
  Cli() { WriteFile(in_, LayerModel().SerializeAsString()); }

  // Saves the model with its weight in a data file, which is written where `location` leads.
  void SaveWithData(const std::string& location) const {
    onnx::ModelProto model = LayerModel();
    Files files;
    MoveToFile(*model.mutable_graph()->mutable_initializer(0), location, files);
    WriteFile(inputs_ / location, files[location]);
    WriteFile(in_, model.SerializeAsString());
  }

  void ExpectRefusal(const std::vector<std::string>& arguments, int status, const std::string& cause) const {
    const std::string before = ReadFile(in_);
    const Finished run = Whittle(arguments);
    EXPECT_EQ(run.status, status) << run.err;
    EXPECT_THAT(run.err, AllOf(HasSubstr(cause), HasSubstr("; ")));
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(ListFiles(outputs_.path()), IsEmpty());
    EXPECT_TRUE(ReadFile(in_) == before);
  }

  TempFolder inputs_;
  TempFolder outputs_;
  std::string in_ = inputs_ / "in.onnx";
  std::string out_ = outputs_ / "out.onnx";
};

TEST_F(Cli, OptimizesAndPrintsOneScreen) {
  const Finished run = Whittle({"optimize", in_, "-o", out_});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, AllOf(ContainsRegex("nodes +4 +1 +-75.0%"), ContainsRegex("MatMul +2 +1 +-1"),
                             ContainsRegex("clean +[0-9.]+ m?s +-1 +remove-identity 1"), HasSubstr("Wrote " + out_)));
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(ListFiles(outputs_.path()), ElementsAre("out.onnx"));
  EXPECT_EQ(fs::status(out_).permissions(), fs::status(in_).permissions());
  EXPECT_EQ(Difference(ReadFile(in_), ReadFile(out_), {RandomFeeds(LayerModel())}), "");
}

TEST_F(Cli, StartsWithAnEmptyEnvironment) {
  const Finished run = RunProgram({"env", "-i", "POCL_CACHE_DIR=" + inputs_.path().string(), ProgramPath("whittle"),
                                   "optimize", in_, out_, "--device", "opencl"});
  EXPECT_THAT(run.out, HasSubstr("on OpenCL device")) << run.err;
}

TEST_F(Cli, TheReportHasDigestsAndEffectiveOptions) {
  const std::string report = outputs_ / "r.json";
  ASSERT_EQ(
      Whittle({"optimize", in_, out_, "--report", report, "--max-growth", "2MiB", "--skip", "prune,clean", "-q"}).out,
      "");
  const std::string digest = RunProgram({"sha256sum", out_}).out.substr(0, 64);
  const std::string query =
      "[.output.files[0].sha256, .output.files[0].name, .output.size.nodes, .options.maxGrowthBytes, .options.skip]";
  EXPECT_EQ(RunProgram({"jq", "-c", query, report}).out,
            "[\"" + digest + R"(","out.onnx",2,"2097152",["prune","clean"]])" + "\n");
}

TEST_F(Cli, SizesReachAServer) {
  const Server server;
  for (const char* flag : {"--dim=N=5", "--input-shape=x:5,64"}) {
    ASSERT_EQ(Whittle({"optimize", in_, out_, flag, "--server", server.address()}).err, "");
    EXPECT_THAT(Whittle({"inspect", out_}).out, ContainsRegex(R"(output +y +float\[5,64\])"));
  }
}

TEST_F(Cli, UsageErrorsExitWithTwo) {
  ExpectRefusal({"optimize", in_, out_, "--dim", "N"}, 2, "batch=1");
  ExpectRefusal({"optimize", in_, out_, "--input-shape", "x:1x64"}, 2, "ids:1,128");
  ExpectRefusal({}, 2, "no command");
  ExpectRefusal({"optimize", in_}, 2, "required");
  ExpectRefusal({"optimise", in_}, 2, "the nearest is `whittle optimize`");
  ExpectRefusal({"optimize", in_, "-o", "-"}, 2, "standard output");
  ExpectRefusal({"optimize", in_, out_, "--only", "fold", "--skip", "fold"}, 2, "turns off all");
  ExpectRefusal({"status", "--server", "http://localhost"}, 2, "HOST:PORT");
  ExpectRefusal({"optimize", in_, out_, "--skip", "remove-identiy"}, 2, "the nearest is 'remove-identity'");
  ExpectRefusal({"optimize", in_, out_, "--device", "tpu"}, 2, "--device");
  ExpectRefusal({"optimize", in_, out_, "--max-growth", "lots"}, 2, "--max-growth");
  ExpectRefusal({"optimize", in_, out_, "--max-growth=-1"}, 2, "growth");
  ExpectRefusal({"optimize", in_, out_, "--report", outputs_ / "no/r.json"}, 2, "folder does not exist");
  ExpectRefusal({"optimize", in_, outputs_ / "no/out.onnx"}, 2, "folder does not exist");
  ExpectRefusal({"optimize", in_, outputs_.path()}, 2, "it is a folder");
}

TEST_F(Cli, ANumberIsReadAsItWasMeantOrRefused) {
  for (const std::string flag :
       {"--rtol=0,001", "--atol=0,05", "--rtol=1_0", "--rtol=0x1p3", "--atol=inf", "--opset=021", "--opset=0x15",
        "--target-opset=2'1", "--jobs=010", "--retries=0b11", "--dim=N=010", "--input-shape=x:1,064",
        "--input-shape=x:1,,64", "--max-growth=1,5MB", "--max-growth=1.000", "--timeout=1,5s"}) {
    ExpectRefusal({"optimize", in_, out_, flag}, 2, flag.substr(0, flag.find('=')));
  }
  for (const std::string variable :
       {"WHITTLED_WORKERS=010", "WHITTLED_MAX_NODES=1,000", "WHITTLED_QUEUE_LENGTH=", "WHITTLED_MAX_SPOOL=1,5GB",
        "WHITTLED_ALLOW_UNAUTHENTICATED=", "WHITTLED_REQUIRE_VERIFICATION=-1",
        "WHITTLED_METRICS_LISTEN=127.0.0.1:70000"}) {
    EXPECT_EQ(RunProgram({"env", variable, "timeout", "5", ProgramPath("whittled"), "--listen=127.0.0.1:0"}).status, 2)
        << variable;
  }
}

TEST_F(Cli, LostOutputIsAnError) {
  for (const std::string stream : {">/dev/full", ">&-"}) {
    for (const std::vector<std::string>& words : {std::vector<std::string>{ProgramPath("whittle"), "rewrites"},
                                                  {ProgramPath("whittle"), "optimize", in_, out_},
                                                  {ProgramPath("whittle"), "--version"},
                                                  {ProgramPath("whittled"), "--help"}}) {
      std::vector<std::string> command = {"env", "-u", "WHITTLE_SERVER", "sh", "-c", R"(exec "$@" )" + stream, "sh"};
      command.append_range(words);
      const Finished run = RunProgram(command);
      EXPECT_EQ(run.status, 1) << words[1] << stream;
      EXPECT_THAT(run.err, HasSubstr("cannot write to standard output"));
    }
  }
  EXPECT_EQ(Difference(ReadFile(in_), ReadFile(out_), {RandomFeeds(LayerModel())}), "");
}

TEST_F(Cli, VerificationJudgesTheFilesAsTheyLie) {
  for (const char* text : {"g (float[2,3] x) => (y) <int64[1] axes = {1}> { y = Unsqueeze(x, axes) }",
                           R"(g (float[2,3] x, bool c) => (y) { y = If (c) <else_branch = e () => (b) { b = Neg(x) },
                              then_branch = t () => (a) <int64[1] axes = {1}> { a = Unsqueeze(x, axes) }> })"}) {
    onnx::ModelProto model = ParseModel(text);
    WriteFile(in_, model.SerializeAsString());
    onnx::GraphProto* graph = model.mutable_graph();
    if (graph->initializer().empty()) graph = graph->mutable_node(0)->mutable_attribute(1)->mutable_g();
    graph->mutable_initializer(0)->clear_int64_data();
    graph->mutable_initializer(0)->set_raw_data(std::string("\1\0\0\0\0\0\0\0", 8));
    Files files;
    MoveToFile(*graph->mutable_initializer(0), "axes", files);
    WriteFile(inputs_ / "axes", files["axes"]);
    WriteFile(inputs_ / "outside.onnx", model.SerializeAsString());
    EXPECT_THAT(Whittle({"verify", in_, inputs_ / "outside.onnx"}).err,
                HasSubstr("runs the original and not the result"));
    EXPECT_EQ(Whittle({"optimize", inputs_ / "outside.onnx", out_, "--weights=same", "--verify"}).err, "");
    EXPECT_THAT(ListFiles(outputs_.path()), ElementsAre("out.onnx"));
  }
}

TEST_F(Cli, BadModelsExitWithThree) {
  ExpectRefusal({"optimize", inputs_ / "absent.onnx", out_}, 3, "does not exist");
  ExpectRefusal({"inspect", outputs_.path()}, 3, "no .onnx file");
  ASSERT_EQ(mkfifo((inputs_ / "pipe").c_str(), 0600), 0);
  ExpectRefusal({"optimize", inputs_ / "pipe", out_}, 3, "pipe or a device");
  WriteFile(in_, ReadFile(in_).substr(0, 9000));
  ExpectRefusal({"optimize", in_, out_}, 3, "truncated");
}

TEST_F(Cli, AnAbsentServerOrDeviceExitsWithSix) {
  const std::string address = Server().address();
  ExpectRefusal({"optimize", in_, out_, "--server", address}, 6, "no answer from a Whittle server");
  ExpectRefusal({"status", "--server", address}, 6, address);
  const Finished run = RunProgram({"env", "OCL_ICD_VENDORS=" + outputs_.path().string(), ProgramPath("whittle"),
                                   "optimize", in_, out_, "--device", "opencl"});
  EXPECT_EQ(run.status, 6);
  EXPECT_THAT(run.err, HasSubstr("no device with OpenCL"));
}

// PoCL finds its linker by way of clang, and without one it queues a kernel that never runs.
TEST_F(Cli, AKernelThatDoesNotRunIsAnError) {
  const Finished run =
      RunProgram({"env", "-i", "PATH=" + outputs_.path().string(), "POCL_PATH_CLANG=" + (outputs_ / "clang").string(),
                  "POCL_CACHE_DIR=" + inputs_.path().string(), ProgramPath("whittle"), "optimize", in_, out_,
                  "--device", "opencl"});
  EXPECT_EQ(run.status, 6);
  EXPECT_THAT(run.err, HasSubstr("a kernel failed"));
  EXPECT_THAT(ListFiles(outputs_.path()), IsEmpty());
}

TEST_F(Cli, NoFileOfTheInputIsOverwritten) {
  SaveWithData("other.onnx.data");
  fs::create_symlink(in_, inputs_ / "link.onnx");
  const std::vector<std::string> before = ListFiles(inputs_.path());
  for (const char* name : {"in.onnx", "link.onnx", "other.onnx.data"}) {
    ExpectRefusal({"optimize", in_, inputs_ / name}, 2, "it is a file of the input");
  }
  ExpectRefusal({"optimize", in_, inputs_ / "new.onnx", "--weights", "same"}, 2, "it is a file of the input");
  EXPECT_EQ(ListFiles(inputs_.path()), before);
  const std::string data = ReadFile(inputs_ / "other.onnx.data");
  EXPECT_THAT(Whittle({"optimize", in_, inputs_ / "other.onnx"}).err,
              HasSubstr("the weights are in 'other.onnx.data2'"));
  EXPECT_TRUE(ReadFile(inputs_ / "other.onnx.data") == data);
}

TEST_F(Cli, AnEarlierResultKeepsItsData) {
  SaveWithData("w");
  for (int run = 0; run < 2; ++run) EXPECT_EQ(Whittle({"optimize", in_, out_, "--weights", "same"}).status, 0);
  EXPECT_THAT(Whittle({"optimize", in_, outputs_ / "b.onnx", "--weights", "same"}).err,
              HasSubstr("another model may need"));
  EXPECT_THAT(ListFiles(outputs_.path()), ElementsAre("out.onnx", "w"));
}

TEST_F(Cli, DataMustLieUnderTheModelsFolder) {
  const TempFolder elsewhere;
  SaveWithData("../" + elsewhere.path().filename().string() + "/w");
  ExpectRefusal({"optimize", in_, out_}, 3, "outside");
  SaveWithData(elsewhere / "w");
  ExpectRefusal({"optimize", in_, out_}, 3, "absolute");
  SaveWithData("w");
  fs::remove(inputs_ / "w");
  ExpectRefusal({"optimize", in_, out_}, 3, "'w' is missing");
  fs::create_symlink(elsewhere / "w", inputs_ / "w");
  ExpectRefusal({"optimize", in_, out_}, 3, "outside");
  fs::create_directory_symlink(elsewhere.path(), inputs_ / "up");
  SaveWithData("absent/../up/w");
  ExpectRefusal({"optimize", in_, out_}, 3, "outside");
  fs::remove(inputs_ / "absent");
  ExpectRefusal({"optimize", in_, out_}, 3, "is missing");
}

TEST_F(Cli, LinksIntoOneFolderOfBlobsAreFollowed) {
  SaveWithData("w");
  const TempFolder snapshot;
  fs::create_symlink(in_, snapshot / "model.onnx");
  fs::create_symlink(inputs_ / "w", snapshot / "w");
  EXPECT_EQ(Whittle({"optimize", snapshot / "model.onnx", out_}).status, 0);
  EXPECT_THAT(ListFiles(outputs_.path()), ElementsAre("out.onnx", "out.onnx.data"));
}

TEST_F(Cli, AFailedWriteLeavesNothing) {
  WriteFile(in_, LayerModel(400).SerializeAsString());
  const Finished run =
      RunProgram({"prlimit", "--fsize=100000", ProgramPath("whittle"), "optimize", in_, out_, "--skip", "fold"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("cannot write"));
  EXPECT_THAT(ListFiles(outputs_.path()), IsEmpty());
}

TEST_F(Cli, AnInterruptCancelsTheJobAndLeavesNothing) {
  Server server;
  WriteFile(in_, SlowModel().SerializeAsString());
  Process run(
      {"env", "--default-signal=INT", ProgramPath("whittle"), "optimize", in_, out_, "--server", server.address()});
  ASSERT_TRUE(server.Reports("whittle_busy_workers 1"));
  kill(run.id(), SIGINT);
  EXPECT_EQ(run.Wait().status, 128 + SIGINT);
  EXPECT_TRUE(server.HasEnded(1, "CANCELLED"));
  EXPECT_THAT(ListFiles(outputs_.path()), IsEmpty());
  EXPECT_TRUE(server.ComesToRest());
}

TEST_F(Cli, LocalAndRemoteResultsAreTheSameBytes) {
  const Server server;
  SaveWithData("sub/w.bin");
  for (const char* weights : {"auto", "inline", "external", "same"}) {
    const TempFolder local;
    const TempFolder remote;
    ASSERT_EQ(Whittle({"optimize", in_, local / "m.onnx", "--weights", weights}).err, "");
    ASSERT_EQ(Whittle({"optimize", in_, remote / "m.onnx", "--weights", weights, "--server", server.address()}).err,
              "");
    EXPECT_EQ(RunProgram({"diff", "--recursive", local.path(), remote.path()}).status, 0) << weights;
    EXPECT_EQ(Whittle({"inspect", remote / "m.onnx"}).status, 0) << weights;
  }
}

TEST_F(Cli, InspectRewritesAndStatusDescribe) {
  EXPECT_THAT(Whittle({"inspect", in_}).out,
              AllOf(ContainsRegex(R"(input +x +float\[N,64\])"), ContainsRegex("MatMul +2")));
  EXPECT_THAT(Whittle({"inspect", in_, "--graph"}).out, HasSubstr("p: float[64,64] = MatMul("));
  const Server server({"--device", "opencl"});
  EXPECT_THAT(Whittle({"rewrites"}).out, HasSubstr("\n  remove-identity "));
  EXPECT_EQ(Whittle({"rewrites", "--server", server.address()}).out, Whittle({"rewrites"}).out);
  EXPECT_THAT(Whittle({"status", "--server", server.address()}).out,
              AllOf(ContainsRegex("workers +1"), ContainsRegex("default device +opencl")));
}

TEST(Docs, TheRewritesPageListsEveryRule) {
  EXPECT_THAT(ReadFile(SourcePath("docs/rewrites.md")), HasSubstr(Whittle({"rewrites"}).out));
}

}  // namespace
}  // namespace whittle::test
