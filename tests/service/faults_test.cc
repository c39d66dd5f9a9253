#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "tests/service/calls.h"

namespace whittle::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;

// A zombie has ended too: who reaps an orphan is the machine's business.
bool HasEnded(pid_t process) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status);
  return status.empty() || status.contains(") Z ");
}

std::string HealthOf(const std::string& address, const std::string& service) {
  const Finished run = RunProgram(
      {"grpcurl", "-plaintext", "-d", R"({"service":")" + service + "\"}", address, "grpc.health.v1.Health/Check"});
  return run.out + run.err;
}

std::string ReadinessOf(const std::string& address) { return HealthOf(address, "whittle.v1.OptimizerService"); }

// It also shows that statistics arrive while the job still runs.
TEST(Faults, KillingAWorkerFailsItsCallAlone) {
  Server server;
  Call doomed(server, UploadOf(SlowModel()));
  ASSERT_TRUE(doomed.ReadUntil(v1::Event::kPassStatistics));
  Call queued(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_queued_jobs 1"));
  kill(server.process().Children().at(0), SIGKILL);

  ExpectError(doomed.Finish(), grpc::INTERNAL, Reason::kWorkerCrashed, "signal 9");
  EXPECT_TRUE(queued.Finish().ok());
  EXPECT_TRUE(server.Reports(R"(whittle_worker_restarts_total{cause="crashed"} 1)"));
  EXPECT_TRUE(server.ComesToRest());
}

TEST(Faults, AWorkerThatDiesIdleCostsNoCall) {
  Server server;
  const pid_t worker = server.process().Children().at(0);
  kill(worker, SIGSTOP);
  Call call(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_busy_workers 1"));
  kill(worker, SIGKILL);
  EXPECT_TRUE(call.Finish().ok());
}

TEST(Faults, WhileWorkersCannotStartTheServerIsNotReadyAndThenItRecovers) {
  Server server;
  // With so little stack, a new program dies in the loader.
  rlimit usual{};
  ASSERT_EQ(prlimit(server.process().id(), RLIMIT_STACK, nullptr, &usual), 0);
  const rlimit tiny{.rlim_cur = 8192, .rlim_max = usual.rlim_max};
  ASSERT_EQ(prlimit(server.process().id(), RLIMIT_STACK, &tiny, nullptr), 0);
  for (const pid_t worker : server.process().Children()) kill(worker, SIGKILL);

  ExpectError(Call(server, UploadOf(LayerModel())).Finish(), grpc::UNAVAILABLE, Reason::kQueueFull, "fail to start");
  EXPECT_TRUE(Eventually([&] { return ReadinessOf(server.address()).contains("NOT_SERVING"); }));
  // With the back-off, a whole minute has room for fewer than this.
  EXPECT_LT(server.Metric(R"(whittle_worker_restarts_total{cause="crashed"})"), 21);

  ASSERT_EQ(prlimit(server.process().id(), RLIMIT_STACK, &usual, nullptr), 0);
  EXPECT_TRUE(Eventually([&] { return ReadinessOf(server.address()).contains("\"SERVING"); }));
  EXPECT_TRUE(Call(server, UploadOf(LayerModel())).Finish().ok());
}

TEST(Faults, ACancelledCallFreesItsWorkerAndDiskAtEveryStage) {
  Server server;
  // This worker would never finish by itself.
  kill(server.process().Children().at(0), SIGSTOP);
  Call uploading(server, StartOf(1000), {.stays_open = true});
  Call running(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_busy_workers 1"));
  Call queued(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_queued_jobs 1"));
  for (Call* call : {&uploading, &queued, &running}) call->Cancel();
  EXPECT_TRUE(server.HasEnded(3, "CANCELLED"));

  Call downloading(server, UploadOf(HeavyModel(12 << 20)));
  ASSERT_TRUE(downloading.ReadUntil(v1::Event::kChunk));
  downloading.Cancel();
  EXPECT_TRUE(server.HasEnded(4, "CANCELLED"));
  EXPECT_TRUE(server.ComesToRest());
  EXPECT_EQ(server.Metric(R"(whittle_worker_restarts_total{cause="cancelled"})"), 1);
}

TEST(Faults, APassedDeadlineFreesItsWorkerAndDisk) {
  Server server;
  kill(server.process().Children().at(0), SIGSTOP);
  EXPECT_EQ(Call(server, UploadOf(LayerModel()), {.timeout = 2s}).Finish().error_code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_TRUE(server.HasEnded(1, "DEADLINE_EXCEEDED"));
  EXPECT_TRUE(server.ComesToRest());
  EXPECT_TRUE(Call(server, UploadOf(LayerModel())).Finish().ok());
}

void ExpectFullDiskIsClean(const Server& server) {
  const auto expect_full = [&](const std::vector<Message>& messages) {
    ExpectError(Call(server, messages).Finish(), grpc::UNAVAILABLE, Reason::kSpoolFull, "--spool-dir is full");
    EXPECT_TRUE(server.ComesToRest());
  };
  expect_full(UploadOf(HeavyModel(3 << 20)));
  // Here it is the worker that finds the disk full.
  std::vector<Message> grows = UploadOf(
      ParseModel("g (float[1] x) => (y) <int64[1] n = {1000000}> { w = ConstantOfShape(n) s = Sin(w) y = Add(x, s) }"));
  grows[0].mutable_start()->mutable_options()->set_max_growth_bytes(1 << 30);
  expect_full(grows);
  EXPECT_TRUE(Call(server, UploadOf(LayerModel())).Finish().ok());
  EXPECT_EQ(server.Metric(R"(whittle_worker_restarts_total{cause="crashed"})"), 0);
}

TEST(Faults, AFullDiskIsACleanError) {
  const std::vector<std::string> small_disk = {
      "unshare", "--map-root-user",
      "--mount", "sh",
      "-c",      R"(mount -t tmpfs -o size=2m none "$WHITTLED_SPOOL_DIR" && exec "$@")",
      "sh"};
  if (RunProgram({"unshare", "--map-root-user", "--mount", "true"}).status != 0) GTEST_SKIP() << "no user namespaces";
  ExpectFullDiskIsClean(Server({"--max-spool", "1GiB"}, small_disk));
}

TEST(Faults, ALimitOnFileSizesIsAFullDisk) { ExpectFullDiskIsClean(Server({}, {"prlimit", "--fsize=2000000"})); }

TEST(Faults, AKilledServerLeavesNoWorkerAndNoSpool) {
  Server server;
  const pid_t worker = server.process().Children().at(0);
  Call running(server, UploadOf(SlowModel()));
  ASSERT_TRUE(running.ReadUntil(v1::Event::kPassStatistics));
  // Stopped, it cannot notice by itself.
  kill(worker, SIGSTOP);
  kill(server.process().id(), SIGKILL);
  EXPECT_EQ(running.Finish().error_code(), grpc::UNAVAILABLE);
  EXPECT_TRUE(Eventually([&] { return HasEnded(worker); }));
  server.process().Wait();

  Server again({"--spool-dir", server.spool_dir(), "--listen", server.address()});
  EXPECT_TRUE(Call(again, UploadOf(LayerModel())).Finish().ok());
  kill(again.process().id(), SIGTERM);
  again.process().Wait();
  EXPECT_THAT(ListFiles(server.spool_dir()), IsEmpty());
}

TEST(Faults, SigtermFinishesRunningJobsAndSendsTheOthersAway) {
  Server server({"--health-listen", "127.0.0.1:0"});
  const std::string probes = server.Logged("health on ");
  EXPECT_THAT(ReadinessOf(probes), HasSubstr("\"SERVING"));
  const pid_t worker = server.process().Children().at(0);
  kill(worker, SIGSTOP);
  Call uploading(server, StartOf(1000), {.stays_open = true});
  Call running(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_busy_workers 1"));
  Call queued(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_queued_jobs 1"));

  // As systemd does.
  for (const pid_t process : {server.process().id(), worker}) kill(process, SIGTERM);
  ExpectError(queued.Finish(), grpc::UNAVAILABLE, Reason::kDraining);
  ExpectError(uploading.Finish(), grpc::UNAVAILABLE, Reason::kDraining);
  ExpectError(Call(server, UploadOf(LayerModel())).Finish(), grpc::UNAVAILABLE, Reason::kDraining);
  EXPECT_THAT(ReadinessOf(probes), HasSubstr("NOT_SERVING"));
  EXPECT_THAT(HealthOf(probes, ""), HasSubstr("\"SERVING"));
  EXPECT_THAT(HealthOf(server.address(), ""), HasSubstr("NOT_SERVING"));

  kill(worker, SIGCONT);
  EXPECT_TRUE(running.Finish().ok());
  EXPECT_EQ(server.process().Wait().status, 0);
  EXPECT_TRUE(HasEnded(worker));
}

void ExpectRunningJobIsSentAway(Server& server, bool signals_twice) {
  kill(server.process().Children().at(0), SIGSTOP);
  Call running(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_busy_workers 1"));
  kill(server.process().id(), SIGTERM);
  if (signals_twice) kill(server.process().id(), SIGINT);
  ExpectError(running.Finish(), grpc::UNAVAILABLE, Reason::kDraining);
  EXPECT_EQ(server.process().Wait().status, 0);
}

TEST(Faults, AJobThatOutlastsTheDrainIsSentAway) {
  Server server({"--drain-timeout", "200ms"});
  ExpectRunningJobIsSentAway(server, /*signals_twice=*/false);
}

TEST(Faults, ASecondSignalCutsTheDrainShort) {
  Server server({"--drain-timeout", "2h"});
  ExpectRunningJobIsSentAway(server, /*signals_twice=*/true);
}

}  // namespace
}  // namespace whittle::test
