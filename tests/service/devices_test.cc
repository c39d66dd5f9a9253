// Which device evaluates what, and inputs that are bound to arrays.

#include <gmock/gmock.h>

#include "core/job/job.h"
#include "tests/service/workbench.h"
#include "tests/support/npz.h"

namespace whittle::test {
namespace {

using testing::AllOf, testing::HasSubstr;

using Devices = Workbench;

TEST_F(Devices, WorkersAreSpreadOverThem) {
  Server server({"--workers", "2", "--device", "opencl"}, {"env", "POCL_DEVICES=pthread basic"});
  ASSERT_TRUE(server.Reports("whittle_ready_workers 2"));
  for (int i = 0; i < 8; ++i) Save("in/" + std::to_string(i) + ".onnx", LayerModel(512));
  ASSERT_EQ(Run({"optimize", "in", "out", "--jobs", "4", "--server", server.address(), "--report", "r.json"}).status,
            0);
  EXPECT_EQ(Query("[.models[].summary.folds[].deviceName] | unique | length"), "2");
}

// PoCL finds its linker by way of clang, and without one it queues a kernel that never runs.
TEST_F(Devices, AFailureCostsTheWorkerItsPlace) {
  Server server(
      {}, {"env", "-i", "WHITTLED_WORKERS=1", "WHITTLED_LISTEN=127.0.0.1:0", "WHITTLED_METRICS_LISTEN=127.0.0.1:0",
           "PATH=" + folder_.path().string(), "POCL_PATH_CLANG=" + (folder_ / "clang").string(),
           "WHITTLED_SPOOL_DIR=" + folder_.path().string()});
  Save("a.onnx", LayerModel());
  EXPECT_EQ(Run({"optimize", "a.onnx", "b.onnx", "--device", "opencl", "--server", server.address(), "--retries", "0"})
                .status,
            6);
  EXPECT_TRUE(server.Reports("whittle_worker_restarts_total{cause=\"device_failed\"} 1"));
  EXPECT_TRUE(server.HasEnded(1, "DEVICE_LOST"));
  EXPECT_EQ(Run({"optimize", "a.onnx", "b.onnx", "--server", server.address()}).status, 0);
}

TEST_F(Devices, AFallBackFromAGpuThatIsGoneWarns) {
  onnx::ModelProto model = ParseModel("g (float[1] x) => (y) { p = MatMul(w, w) y = Add(x, p) }");
  AddWeight(model, "w", {1100, 1100});
  Save("a.onnx", model);
  const auto warnings = [&](bool expects_gpu) {
    Backends backends;
    if (expects_gpu) backends.ExpectGpu();
    Observer nobody;
    const Job job{.options = {.is_dry_run = true},
                  .model = File::OpenForReading(folder_ / "a.onnx", "a").value(),
                  .scratch = File::CreateScratch(folder_.path()).value()};
    return RunJob(job, backends, nobody).value().warnings;
  };
  if (Backends().Demand(Device::kGpu)) GTEST_SKIP() << "this machine has a GPU";
  EXPECT_TRUE(warnings(/*expects_gpu=*/false).empty());
  EXPECT_THAT(warnings(/*expects_gpu=*/true), testing::ElementsAre(testing::Field(&Warning::code, "DEVICE_FAILED")));
}

TEST_F(Devices, WeightsLargerThanABufferGoInPieces) {
  Save("a.onnx", LayerModel(300));
  Server server({"--device", "opencl"}, {"env", "WHITTLE_OPENCL_MAX_BUFFER=100kB"});
  ASSERT_EQ(Run({"optimize", "a.onnx", "pieces.onnx", "--server", server.address(), "--report", "r.json"}).status, 0);
  EXPECT_EQ(Query("[.folds[].backend, .warnings[]?]"), R"(["opencl"])");
  ASSERT_EQ(Run({"optimize", "a.onnx", "whole.onnx", "--device", "cpu"}).status, 0);
  EXPECT_TRUE(Read("pieces.onnx") == Read("whole.onnx"));
}

class Binding : public Workbench {
 protected:
  void SetUp() override {
    Save("a.onnx", R"(g (int64[N,2] ids, float[N,2] x) => (float[N,2] y) <float[3] table = {1,2,3}> {
        e = Gather(table, ids) s = Softmax(e) y = Mul(s, x) })");
    WriteFile(folder_ / "ids.npy", Npy("<i4", "(1, 2)", BytesOf<int32_t>({2, 0})));
  }
};

TEST_F(Binding, PrecomputesWhatHangsOnTheInputAlone) {
  Server server;
  for (const Words& place : {Words{}, Words{"--server", server.address()}}) {
    Words words = {"optimize", "a.onnx", "b.onnx", "--bind", "ids=ids.npy", "--verify", "--report", "r.json"};
    words.append_range(place);
    const Finished run = Run(words);
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(Query("[.output.opCounts, [.input.files[].name], [.folds[].backend]]"),
              R"([{"Mul":1},["a.onnx"],["cpu","onnxruntime"]])");
    EXPECT_THAT(Run({"inspect", "b.onnx"}).out, AllOf(HasSubstr("float[1,2]"), testing::Not(HasSubstr("ids"))));
  }
}

TEST_F(Binding, ALargeArrayIsNoGrowth) {
  Save("a.onnx", "g (float[N] k, float[N] x) => (float[N] y) { n = Neg(k) y = Add(n, x) }");
  WriteFile(folder_ / "k.npy", Npy("<f4", "(1000000,)", BytesOf(std::vector<float>(1'000'000, 2))));
  ASSERT_EQ(Run({"optimize", "a.onnx", "b.onnx", "--bind", "k=k.npy", "--report", "r.json"}).status, 0);
  EXPECT_EQ(Query("[.output.opCounts, .warnings[]?]"), R"([{"Add":1}])");
}

TEST_F(Binding, AMistakeIsNamed) {
  WriteFile(folder_ / "wide.npy", Npy("<i8", "(1, 3)", BytesOf<int64_t>({0, 1, 2})));
  WriteFile(folder_ / "two.npy", Npy("<f4", "(2, 2)", BytesOf<float>({0, 1, 2, 3})));
  WriteFile(folder_ / "huge.npy", Npy("<f8", "(1, 2)", BytesOf<double>({0, 1e300})));
  const auto refusal = [&](const Words& flags) {
    Words words = {"optimize", "a.onnx", "b.onnx"};
    words.append_range(flags);
    const Finished run = Run(words);
    EXPECT_EQ(run.status, 2);
    return run.err;
  };
  EXPECT_THAT(refusal({"--bind", "ids=wide.npy"}), HasSubstr("is int64[1,3], and the model takes int64[N,2]"));
  EXPECT_THAT(refusal({"--bind", "ids=ids.npy", "--bind", "x=two.npy"}),
              HasSubstr("is float[2,2], and the model takes float[1,2]"));
  EXPECT_THAT(refusal({"--bind", "x=huge.npy"}), HasSubstr("holds 1e+300, which is no float"));
  EXPECT_THAT(refusal({"--bind", "idz=ids.npy"}), HasSubstr("the nearest is 'ids'"));
  EXPECT_THAT(refusal({"--bind", "ids=a.onnx"}), HasSubstr("is not in NumPy's format"));
  EXPECT_THAT(refusal({"--bind", "ids=absent.npy"}), HasSubstr("absent.npy"));
  EXPECT_THAT(refusal({"--bind", "ids.npy"}), HasSubstr("prompt=prompt.npy"));
}

}  // namespace
}  // namespace whittle::test
