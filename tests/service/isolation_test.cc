// What one caller, one job or one allocation leaves behind reaches no result.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <set>
#include <thread>

#include "tests/service/calls.h"
#include "tests/service/workbench.h"

namespace whittle::test {
namespace {

using testing::HasSubstr;

class Isolation : public Workbench {
 protected:
  static CallOptions As(const std::string& token) { return {.headers = {{"authorization", "Bearer " + token}}}; }

  // The one that reads a megabyte meanwhile.
  static pid_t WorkerServing(Server& server, const std::string& token) {
    const std::vector<pid_t> before = server.process().Children();
    std::vector<int64_t> reads;
    for (const pid_t worker : before) reads.push_back(BytesReadBy(worker));
    EXPECT_TRUE(Call(server, UploadOf(LayerModel(512)), As(token)).Finish().ok());
    for (const pid_t worker : server.process().Children()) {
      const auto known = std::ranges::find(before, worker);
      if (BytesReadBy(worker) - (known == before.end() ? 0 : reads[known - before.begin()]) > 1'000'000) return worker;
    }
    throw std::runtime_error("no worker has read the model");
  }

  static int64_t BytesReadBy(pid_t process) {
    std::string name;
    int64_t bytes = 0;
    std::ifstream(fmt::format("/proc/{}/io", process)) >> name >> bytes;
    return bytes;
  }

  static pid_t AwaitRuntimeOf(const Process& parent) {
    std::vector<pid_t> children;
    EXPECT_TRUE(Eventually([&] { return !(children = parent.Children()).empty(); }));
    return children.at(0);
  }

  // It keeps ONNX Runtime busy for a while, and can be folded.
  static onnx::ModelProto LongLoop() {
    return ParseModel(R"(g () => (int64 y) <bool go = {1}, int64 one = {1}, int64 most = {50000}> {
      y = Loop ("", go, one) <body = b (int64 i, bool c, int64 s) => (bool d, int64 t) { t = Add(s, one) d = Less(t, most) }> })");
  }
};

TEST_F(Isolation, AWorkerNeverServesTwoCallers) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can look into a worker";
  WriteFile(folder_ / "tokens", "a\nb\nc\n");
  Server server({"--token-file", folder_ / "tokens"});
  std::map<pid_t, std::set<std::string>> callers;
  for (const char* token : {"a", "a", "b", "a", "b", "c", "a", "b"})
    callers[WorkerServing(server, token)].insert(token);
  // The log's "token 1" is now another caller.
  WriteFile(folder_ / "tokens", "x\nd\n");
  ASSERT_TRUE(
      Eventually([&] { return Call(server, UploadOf(LayerModel()), As("a")).Finish().error_code() != grpc::OK; }));
  for (const char* token : {"x", "d"}) callers[WorkerServing(server, token)].insert(token);

  for (const auto& [worker, tokens] : callers) EXPECT_EQ(tokens.size(), 1) << worker;
  // The first five calls need two workers, and each later one a fresh one.
  EXPECT_EQ(callers.size(), 7);
  EXPECT_TRUE(Eventually([&] { return server.process().Children().size() == 3; }));
}

TEST_F(Isolation, PoisonedAllocationsChangeNoByte) {
  onnx::ModelProto model = ParseModel(R"(g () => (a, b, c, d, e, f, g, h)
      <uint8[32,0] left = {}, uint8[0,16] right = {}, float[37,0] none = {}, float[0,41] nothing = {}, int64[2] lengths = {3,0},
       float[3,2] steps = {1,2,3,4,5,6}, int64[4] pads = {3,1,2,5}, int64[1] last = {1}> {
    a = MatMulInteger(left, right) b = MatMul(none, nothing) c = ReverseSequence(steps, lengths) d = Pad(w, pads)
    e = ReduceSum(none, last) t = Transpose(w) f = MatMul(w, t) g = Concat <axis = 1> (w, none, w) h = Softmax(w) })");
  AddWeight(model, "w", {37, 53});
  Save("a.onnx", model);
  for (const std::string device : {"cpu", "opencl"}) {
    std::set<std::string> results;
    for (const char* poison : {"MALLOC_PERTURB_=65", "MALLOC_PERTURB_=191"}) {
      const Finished run = RunProgram({"env", "-u", "WHITTLE_SERVER", poison,
                                       "GLIBC_TUNABLES=glibc.malloc.tcache_count=0", ProgramPath("whittle"), "optimize",
                                       folder_ / "a.onnx", folder_ / "b.onnx", "--max-growth=1MB", "--device", device});
      ASSERT_EQ(run.status, 0) << run.err;
      results.insert(Read("b.onnx"));
    }
    EXPECT_EQ(results.size(), 1) << device;
    EXPECT_LE(ParseBinary(Read("b.onnx")).graph().node_size(), 2);
  }
}

TEST_F(Isolation, ACrashOfTheRuntimeCostsOnlyTheVerdict) {
  Save("a.onnx", R"(g (float[1] x) => (float[1] y) <int64 trips = {100000000}, bool go = {1}> {
    y = Loop (trips, go, x) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) { d = Identity(c) t = Sin(s) }> })");
  Process run({"env", "-u", "WHITTLE_SERVER", ProgramPath("whittle"), "optimize", folder_ / "a.onnx",
               folder_ / "b.onnx", "--allow-unverified"});
  // Once it has worked for a while, it is past its start.
  std::jthread crasher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const pid_t child : run.Children()) {
        if (ReadFile(fmt::format("/proc/{}/schedstat", child)).find(' ') > 9) kill(child, SIGSEGV);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
  ASSERT_TRUE(Eventually([&] { return run.err().contains("not checked"); })) << run.err();
  crasher = {};
  const Finished ended = run.Wait();
  EXPECT_EQ(ended.status, 0);
  EXPECT_THAT(ended.err, HasSubstr("crashed with signal 11"));
}

TEST_F(Isolation, AFoldThatIsCutShortFailsTheJob) {
  Save("a.onnx", LongLoop());
  Process run(
      {"env", "-u", "WHITTLE_SERVER", ProgramPath("whittle"), "optimize", folder_ / "a.onnx", folder_ / "b.onnx"});
  kill(AwaitRuntimeOf(run), SIGKILL);
  EXPECT_NE(run.Wait().status, 0);
  EXPECT_THAT(List(), testing::ElementsAre("a.onnx"));
  ASSERT_EQ(Run({"optimize", "a.onnx", "b.onnx"}).status, 0);
  EXPECT_EQ(ParseBinary(Read("b.onnx")).graph().node_size(), 0);
}

}  // namespace
}  // namespace whittle::test
