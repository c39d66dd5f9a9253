#include "server/limits.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>
#include <deque>
#include <thread>

#include "client/client.h"
#include "tests/service/calls.h"

namespace whittle::test {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kGiB = 1 << 30;

const CallOptions& StaysOpen() {
  static const CallOptions options{.stays_open = true};
  return options;
}

void ExpectTooLarge(const grpc::Status& status, const std::string& flag) {
  ExpectError(status, grpc::RESOURCE_EXHAUSTED, Reason::kModelTooLarge, flag);
}

void ExpectWorks(const Server& server) {
  const grpc::Status status = Call(server, UploadOf(LayerModel())).Finish();
  EXPECT_TRUE(status.ok()) << status.error_message();
}

TEST(Limits, EachFlagIsPublished) {
  const Server server({"--queue-length=2", "--jobs-per-caller=3", "--max-files=4", "--max-nodes=5", "--max-nesting=6",
                       "--max-upload=7kB", "--max-inline=8kB", "--max-inline-total=9kB", "--max-spool=10kB",
                       "--job-memory=11GB", "--job-timeout=12s", "--upload-stall=13", "--download-stall=14s",
                       "--drain-timeout=0.25m"});
  const TempFolder folder;
  WriteFile(folder / "reply",
            RunProgram({"grpcurl", "-plaintext", server.address(), "whittle.v1.OptimizerService/GetCapabilities"}).out);
  EXPECT_EQ(
      RunProgram({"jq", "-cS", ".limits", folder / "reply"}).out,
      R"({"download_stall":"14s","drain_time":"15s","files":4,"inline_bytes":"8000","inline_total_bytes":"9000",)"
      R"("job_memory_bytes":"11000000000","job_time":"12s","jobs_per_caller":3,"nesting":6,"nodes":5,"queue_length":2,)"
      R"("spool_bytes":"10000","upload_bytes":"7000","upload_stall":"13s","workers":1})"
      "\n");
}

// The calls stay open and send no data, so only a refusal before the upload ends them.
TEST(Limits, WhatTheStartTellsIsRefusedBeforeTheUpload) {
  const Server server({"--max-upload", "10MiB", "--max-files", "2", "--max-spool", "7MiB"});
  ExpectTooLarge(Call(server, StartOf(10 * kMiB + 1), StaysOpen()).Finish(), "--max-upload of 10.0 MiB");
  ExpectTooLarge(Call(server, StartOf(8 * kMiB), StaysOpen()).Finish(), "--max-spool of 7.0 MiB");
  std::vector<Message> start = StartOf(1);
  v1::File& second = *start[0].mutable_start()->add_files();
  second.set_size_bytes(std::numeric_limits<int64_t>::max());
  ExpectTooLarge(Call(server, start, StaysOpen()).Finish(), "--max-upload");
  second.set_size_bytes(1);
  second.set_name(std::string(2 * kMiB, 'x'));
  ExpectError(Call(server, start, StaysOpen()).Finish(), grpc::INVALID_ARGUMENT, Reason::kOptionInvalid, "shorten");
  start[0].mutable_start()->add_files();
  ExpectTooLarge(Call(server, start, StaysOpen()).Finish(), "--max-files is 2");
  ExpectWorks(server);
}

TEST(Limits, OneMessageIsBounded) {
  const std::string model = LayerModel().SerializeAsString();
  const Server server({"--max-inline", std::to_string(model.size())});
  EXPECT_TRUE(CallInline(*Connect(server.address()), model).ok());
  ExpectTooLarge(CallInline(*Connect(server.address()), model + "x"), "--max-inline");
  ExpectTooLarge(CallInline(*Connect(server.address()), std::string(12 * kMiB, 'x')), "--max-inline");
  std::vector<Message> messages = UploadOf(std::string(9 * kMiB, 'x'));
  messages[1].mutable_chunk()->mutable_data()->resize(9 * kMiB);
  ExpectTooLarge(Call(server, messages).Finish(), "chunks of about 1 MiB");
  // These would take fifty times their size once parsed.
  std::vector<Message> start = StartOf(1);
  for (int i = 0; i < 200'000; ++i) start[0].mutable_start()->mutable_options()->add_dims();
  ExpectError(Call(server, start).Finish(), grpc::INVALID_ARGUMENT, Reason::kOptionInvalid, "lists far more");
}

TEST(Limits, NodesAndNestingAreBounded) {
  const Server server({"--max-nodes", "6", "--max-nesting", "1"});
  EXPECT_TRUE(Call(server, UploadOf(ChainModel(2))).Finish().ok());
  ExpectTooLarge(Call(server, UploadOf(ChainModel(3))).Finish(), "9 nodes, and the server's --max-nodes is 6");
  const auto choice = [](const std::string& result, const std::string& inner) {
    return fmt::format(
        "{0} = If(c) <then_branch = t () => ({0}a) {{ {1} }}, else_branch = e () => ({0}b) {{ {0}b = Neg(x) }}>",
        result, inner);
  };
  const auto upload = [](const std::string& nodes) {
    return UploadOf(ParseModel("g (bool c, float x) => (float y) {" + nodes + "}"));
  };
  EXPECT_TRUE(Call(server, upload(choice("y", "ya = Abs(x)"))).Finish().ok());
  ExpectTooLarge(Call(server, upload(choice("y", choice("ya", "yaa = Abs(x)")))).Finish(), "--max-nesting is 1");
}

TEST(Limits, AFullQueueRefusesWithAHint) {
  const Server server({"--queue-length", "0"});
  const Call holder(server, StartOf(1), StaysOpen());
  ASSERT_TRUE(server.Reports("whittle_active_calls 1"));
  Call refused(server, StartOf(1), StaysOpen());
  ExpectError(refused.Finish(), grpc::UNAVAILABLE, Reason::kQueueFull, "--queue-length 0");
}

TEST(Limits, OneCallerCannotTakeEveryPlace) {
  const TempFolder folder;
  WriteFile(folder / "tokens", "first\nsecond\n");
  const Server server({"--jobs-per-caller", "1", "--token-file", folder / "tokens"});
  const auto as = [](const std::string& token) {
    return CallOptions{.stays_open = true, .headers = {{"authorization", "Bearer " + token}}};
  };
  const Call holder(server, StartOf(1), as("first"));
  ASSERT_TRUE(server.Reports("whittle_active_calls 1"));
  ExpectError(Call(server, StartOf(1), as("first")).Finish(), grpc::UNAVAILABLE, Reason::kQueueFull,
              "--jobs-per-caller");
  EXPECT_TRUE(Call(server, UploadOf(LayerModel()), as("second")).Finish().ok());
}

TEST(Limits, LargeUploadsLeaveSmallJobsAPlaceAWorkerAndDisk) {
  const Server server({"--queue-length", "4", "--jobs-per-caller", "9", "--max-spool", "80MiB"});
  const auto without_end = [](int64_t bytes) {
    std::vector<Message> messages = UploadOf(std::string(bytes, 'x'));
    messages.pop_back();
    return messages;
  };
  std::deque<Call> large;
  large.emplace_back(server, without_end(40 * kMiB), StaysOpen());
  ASSERT_TRUE(Eventually([&] { return server.Metric("whittle_spool_bytes") == 40 * kMiB; }));
  ExpectError(Call(server, without_end(38 * kMiB), StaysOpen()).Finish(), grpc::UNAVAILABLE, Reason::kSpoolFull,
              "--max-spool");
  for (int i = 0; i < 3; ++i) large.emplace_back(server, StartOf(60 * kMiB), StaysOpen());
  // A declared size holds a place, and no disk.
  ASSERT_TRUE(server.Reports("whittle_active_calls 4"));
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_EQ(server.Metric("whittle_spool_bytes"), 40 * kMiB);
  ExpectError(Call(server, StartOf(17 * kMiB), StaysOpen()).Finish(), grpc::UNAVAILABLE, Reason::kQueueFull,
              "uploads past");
  ExpectWorks(server);
  large.clear();
  EXPECT_TRUE(server.ComesToRest());
}

TEST(Limits, ASmallJobPassesALargeOneInTheQueue) {
  Server server;
  const pid_t worker = server.process().Children().at(0);
  kill(worker, SIGSTOP);
  const Call running(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_busy_workers 1"));
  const std::vector<Message> small = UploadOf(LayerModel(4));
  // It runs for long, and its size lets others pass for two seconds.
  onnx::ModelProto model = SlowModel();
  model.set_doc_string(std::string(200'000'000, ' '));
  Call large(server, UploadOf(model));
  ASSERT_TRUE(large.ReadUntil(v1::Event::kProgress));
  Call late(server, small);
  ASSERT_TRUE(server.Reports("whittle_queued_jobs 2"));
  kill(worker, SIGCONT);
  EXPECT_TRUE(late.Finish().ok());
  EXPECT_EQ(server.Records("select(.received_bytes > 1e8)"), "");
}

TEST(Limits, ATrickleCannotHoldItsPlaceForEver) {
  const Server server({"--upload-stall", "2s", "--job-timeout", "100ms"});
  Call trickle(server, StartOf(kMiB), StaysOpen());
  Message drop;
  drop.mutable_chunk()->set_file("../m");
  drop.mutable_chunk()->set_data("x");
  EXPECT_TRUE(Eventually([&] { return !trickle.Write(drop); }));
  ExpectError(trickle.Finish(), grpc::DEADLINE_EXCEEDED, Reason::kUploadStalled);
}

TEST(Limits, AJobThatOutgrowsTheSpoolFails) {
  const Server server({"--max-spool", "4MiB"});
  std::vector<Message> messages = UploadOf(
      ParseModel("g (float[1] x) => (y) <int64[1] n = {4000000}> { w = ConstantOfShape(n) s = Sin(w) y = Add(x, s) }"));
  messages[0].mutable_start()->mutable_options()->set_max_growth_bytes(kGiB);
  ExpectTooLarge(Call(server, messages).Finish(), "--max-spool");
  EXPECT_TRUE(server.ComesToRest());
  ExpectWorks(server);
}

TEST(Limits, AHungWorkerMeetsTheTimeLimit) {
  Server server({"--job-timeout", "2s"});
  kill(server.process().Children().at(0), SIGSTOP);
  ExpectError(Call(server, UploadOf(LayerModel())).Finish(), grpc::DEADLINE_EXCEEDED, Reason::kJobTimeLimit,
              "--job-timeout of 2s");
  EXPECT_TRUE(server.Reports(R"(whittle_worker_restarts_total{cause="time_limit"} 1)"));
  ExpectWorks(server);
}

TEST(Limits, AWorkerThatOutgrowsItsMemoryCostsOneCall) {
  const Server server({"--job-memory", "80MiB"});
  ExpectError(Call(server, UploadOf(ChainModel(60'000))).Finish(), grpc::RESOURCE_EXHAUSTED, Reason::kMemoryLimit,
              "--job-memory of 80.0 MiB");
  EXPECT_TRUE(server.Reports(R"(whittle_worker_restarts_total{cause="memory_limit"} 1)"));
  ExpectWorks(server);
}

TEST(Limits, AStalledUploadIsEnded) {
  const Server server({"--upload-stall", "300ms"});
  ExpectError(Call(server, {}, StaysOpen()).Finish(), grpc::DEADLINE_EXCEEDED, Reason::kUploadStalled,
              "--upload-stall");
  Call idler(server, StartOf(kMiB), StaysOpen());
  Message empty;
  empty.mutable_chunk()->set_file("../m");
  EXPECT_TRUE(Eventually([&] { return !idler.Write(empty); }));
  ExpectError(idler.Finish(), grpc::DEADLINE_EXCEEDED, Reason::kUploadStalled);
  EXPECT_TRUE(server.ComesToRest());
}

TEST(Limits, AStalledReaderLosesItsDiskAndLearnsWhy) {
  const Server server({"--download-stall", "500ms"});
  Call call(server, UploadOf(HeavyModel(12 * kMiB)));
  ASSERT_TRUE(server.HasEnded(1, "DOWNLOAD_STALLED"));
  EXPECT_EQ(server.Metric("whittle_spool_bytes"), 0);
  ExpectError(call.Finish(), grpc::DEADLINE_EXCEEDED, Reason::kDownloadStalled, "--download-stall");
  EXPECT_TRUE(server.ComesToRest());
}

TEST(Limits, UntouchedWeightsAreOnDiskOnce) {
  const Server server({"--max-spool", "48MiB"});
  const onnx::ModelProto model = HeavyModel(40 * kMiB);
  Call call(server, UploadOf(model));
  ASSERT_TRUE(call.ReadUntil(v1::Event::kChunk));
  EXPECT_NEAR(server.Metric("whittle_spool_bytes"), 40 * kMiB, 4096);
  EXPECT_TRUE(call.Finish().ok());
  EXPECT_TRUE(call.result() == Optimize(model).bytes());
}

TEST(Limits, ASlowReaderOfNewWeightsHoldsOnlyItsResultsDisk) {
  const Server server;
  Call call(server, UploadOf(LayerModel(2000)));
  ASSERT_TRUE(call.ReadUntil(v1::Event::kChunk));
  const double held = server.Metric("whittle_spool_bytes");
  EXPECT_TRUE(call.Finish().ok());
  EXPECT_EQ(held, call.result().size());
}

TEST(Limits, AReaderThatNeverComesBackIsCutOff) {
  const Server server({"--download-stall", "500ms"});
  const Call call(server, UploadOf(HeavyModel(12 * kMiB)));
  ASSERT_TRUE(server.HasEnded(1, "DOWNLOAD_STALLED"));
  EXPECT_TRUE(server.ComesToRest());
}

TEST(Limits, DefaultsFollowTheCgroupsOfEitherVersion) {
  const server::Resources machine{.cores = 64, .memory_bytes = 256 * kGiB, .free_disk_bytes = 100 * kGiB};
  const auto within = [&](const Files& files) {
    const TempFolder root;
    for (const auto& [name, text] : files) WriteFile(root / name, text);
    return server::FitToMachine({}, server::WithinCgroups(machine, root / "self", root.path())).value();
  };
  const server::Limits second = within({{"self", "0::/pod/app\n"},
                                        {"pod/cpu.max", "250000 100000\n"},
                                        {"pod/memory.max", "max\n"},
                                        {"pod/app/cpu.max", "max 100000\n"},
                                        {"pod/app/memory.max", "4294967296\n"}});
  EXPECT_EQ(second.workers, 3);
  EXPECT_EQ(second.job_memory_bytes, kGiB);
  EXPECT_EQ(second.inline_bytes, 256 * kMiB);
  const server::Limits first = within({{"self", "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n"},
                                       {"cpu,cpuacct/cpu.cfs_quota_us", "800000\n"},
                                       {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                                       {"memory/memory.limit_in_bytes", "536870912\n"}});
  EXPECT_EQ(first.workers, 1);
  EXPECT_EQ(first.job_memory_bytes, 384 * kMiB);
  EXPECT_EQ(first.inline_bytes, 32 * kMiB);
  const server::Limits unbounded =
      within({{"self", "1:cpu:/\n"}, {"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(unbounded.workers, 64);
  EXPECT_EQ(unbounded.spool_bytes, 90 * kGiB);
}

TEST(Limits, TheWorkersFollowTheCoresThatTheServerMayUse) {
  const Server server({}, {"env", "-u", "WHITTLED_WORKERS", "taskset", "--cpu-list", std::to_string(sched_getcpu())});
  EXPECT_EQ(client::Client(server.address()).GetCapabilities().value().limits().workers(), 1);
}

}  // namespace
}  // namespace whittle::test
