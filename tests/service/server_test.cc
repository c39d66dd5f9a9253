#include <gmock/gmock.h>
#include <grpcpp/create_channel.h>

#include <csignal>

#include "client/client.h"
#include "proto/status.h"
#include "tests/service/fixtures.h"
#include "tests/support/runtime.h"
#include "whittle/v1/service.grpc.pb.h"

namespace whittle::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Message = v1::OptimizeStreamRequest;

// An OptimizeStream call, driven message by message.
class Call {
 public:
  Call(const Server& server, const std::vector<Message>& messages)
      : stub_(v1::OptimizerService::NewStub(grpc::CreateChannel(server.address(), grpc::InsecureChannelCredentials()))),
        stream_(stub_->OptimizeStream(&context_)) {
    for (const Message& message : messages) stream_->Write(message);
    stream_->WritesDone();
  }

  // False if the call ends first.
  bool ReadUntil(v1::Event::KindCase kind) {
    for (v1::OptimizeStreamResponse response; stream_->Read(&response);) {
      if (events_.emplace_back(response.event()).kind_case() == kind) return true;
    }
    return false;
  }

  grpc::Status Finish() {
    ReadUntil(v1::Event::KIND_NOT_SET);
    return stream_->Finish();
  }

  void Cancel() { context_.TryCancel(); }
  const std::vector<v1::Event>& events() const { return events_; }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<v1::OptimizerService::Stub> stub_;
  std::unique_ptr<grpc::ClientReaderWriter<Message, v1::OptimizeStreamResponse>> stream_;
  std::vector<v1::Event> events_;
};

// A start, one chunk and an end.
std::vector<Message> UploadOf(const onnx::ModelProto& model) {
  std::vector<Message> messages(3);
  v1::File& file = *messages[0].mutable_start()->add_files();
  file.set_name("../m");
  file.set_size_bytes(static_cast<int64_t>(model.ByteSizeLong()));
  messages[1].mutable_chunk()->set_file(file.name());
  messages[1].mutable_chunk()->set_data(model.SerializeAsString());
  messages[2].mutable_end();
  return messages;
}

void ExpectError(const grpc::Status& status, grpc::StatusCode code, Reason reason) {
  EXPECT_EQ(status.error_code(), code) << status.error_message();
  EXPECT_EQ(FromStatus(status, "").reason, reason) << status.error_message();
  EXPECT_THAT(status.error_message(), StartsWith(std::string(NameOf(reason)) + ": "));
}

TEST(Service, EventsComeInTheDocumentedOrder) {
  const Server server;
  Call call(server, UploadOf(LayerModel(800)));
  ASSERT_TRUE(call.Finish().ok());
  std::string kinds;
  std::string result;
  for (const v1::Event& event : call.events()) {
    kinds += std::string_view("?PSWMCZ").at(event.kind_case());
    if (!event.has_chunk()) continue;
    EXPECT_EQ(result.size() % 3, 0);
    EXPECT_EQ(event.chunk().offset_bytes(), result.size());
    EXPECT_LE(event.chunk().data().size(), 1 << 20);
    result += event.chunk().data();
  }
  EXPECT_THAT(kinds, testing::MatchesRegex("P+S[PS]+MCCCZ"));
  EXPECT_EQ(call.events().front().progress().job_id().size(), 16);
  EXPECT_EQ(call.events().back().summary().input().files(0).sha256().size(), 64);
  EXPECT_EQ(Difference(LayerModel(800).SerializeAsString(), result, {RandomFeeds(LayerModel(800))}), "");
  EXPECT_THAT(server.SpooledFiles(), IsEmpty());
  EXPECT_THAT(server.Metrics(), AllOf(HasSubstr("whittle_nodes_removed_total 3\n"),
                                      HasSubstr(R"(whittle_folded_nodes_total{backend="cpu"} 2)")));
}

TEST(Service, ARequestsDeviceOverridesTheServers) {
  const Server server({"--device", "opencl"});
  const TempFolder folder;
  WriteFile(folder / "in.onnx", LayerModel().SerializeAsString());
  const client::Client client(server.address());
  client::Request request{.input = folder / "in.onnx", .output = folder / "out.onnx"};
  const v1::FoldStatistics fold = client.Optimize(request).value().folds(0);
  EXPECT_EQ(fold.backend(), "opencl");
  EXPECT_EQ(fold.device_name(), client.GetCapabilities().value().devices(0).name());
  request.options.set_device(v1::DEVICE_CPU);
  EXPECT_EQ(client.Optimize(request).value().folds(0).backend(), "cpu");
}

TEST(Service, FaultyUploadsGetTheirReasons) {
  const Server server;
  const auto expect = [&](Reason reason, const std::function<void(std::vector<Message>&)>& spoil) {
    std::vector<Message> messages = UploadOf(LayerModel());
    spoil(messages);
    ExpectError(Call(server, messages).Finish(), grpc::INVALID_ARGUMENT, reason);
  };
  expect(Reason::kUploadIncomplete, [](auto& m) { m.pop_back(); });
  expect(Reason::kUploadIncomplete, [](auto& m) { m.erase(m.begin()); });
  expect(Reason::kUploadIncomplete, [](auto& m) { m[1].mutable_chunk()->mutable_data()->pop_back(); });
  expect(Reason::kChunkOutOfOrder, [](auto& m) { m[1].mutable_chunk()->set_offset_bytes(1); });
  expect(Reason::kChunkOutOfOrder, [](auto& m) { m[2] = m[1]; });
  expect(Reason::kChunkOutOfOrder, [](auto& m) { m[1] = m[0]; });
  expect(Reason::kFileMissing, [](auto& m) { m[1].mutable_chunk()->set_file("other"); });
  expect(Reason::kFileMissing, [](auto& m) { m[0].mutable_start()->clear_files(); });
  expect(Reason::kDigestMismatch, [](auto& m) { (*m[2].mutable_end()->mutable_sha256_digests())["../m"] = "00"; });
  expect(Reason::kDigestMismatch, [](auto& m) { m[0].mutable_start()->mutable_files(0)->set_sha256("00"); });
  expect(Reason::kOptionInvalid, [](auto& m) { m[0].mutable_start()->mutable_options()->add_skip("nothing"); });
  expect(Reason::kOptionInvalid, [](auto& m) { m[0].mutable_start()->mutable_options()->set_data_file_name("../x"); });
  expect(Reason::kOptionInvalid,
         [](auto& m) { m[0].mutable_start()->mutable_options()->mutable_unknown_fields()->AddVarint(99, 1); });
  expect(Reason::kModelInvalid, [](auto& m) { m[1].mutable_chunk()->mutable_data()->replace(0, 4, "GGUF"); });
  EXPECT_THAT(server.SpooledFiles(), IsEmpty());
}

TEST(Service, ALocationIsNeverAPathOnTheServer) {
  const Server server;
  const TempFolder folder;
  onnx::ModelProto model = LayerModel();
  Files files;
  MoveToFile(*model.mutable_graph()->mutable_initializer(0), folder / "w", files);
  WriteFile(folder / "w", files[folder / "w"]);
  ExpectError(Call(server, UploadOf(model)).Finish(), grpc::INVALID_ARGUMENT, Reason::kFileMissing);
}

// It also shows that statistics arrive while the job still runs.
TEST(Service, KillingAWorkerFailsItsCallAlone) {
  Server server;
  Call doomed(server, UploadOf(SlowModel()));
  ASSERT_TRUE(doomed.ReadUntil(v1::Event::kPassStatistics));
  Call queued(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_queued_jobs 1"));
  kill(server.process().Children().at(0), SIGKILL);

  ExpectError(doomed.Finish(), grpc::INTERNAL, Reason::kWorkerCrashed);
  EXPECT_TRUE(queued.Finish().ok());
  EXPECT_TRUE(Call(server, UploadOf(LayerModel())).Finish().ok());
  EXPECT_TRUE(server.Reports("whittle_worker_restarts_total 1"));
  EXPECT_THAT(server.SpooledFiles(), IsEmpty());
}

TEST(Service, AWorkerThatDiesIdleCostsNoCall) {
  Server server;
  kill(server.process().Children().at(0), SIGKILL);
  EXPECT_TRUE(Call(server, UploadOf(LayerModel())).Finish().ok());
}

TEST(Service, AFullQueueRefusesAndACancelledCallFreesItsWorker) {
  const Server server({"--queue-length", "0"});
  Call slow(server, UploadOf(SlowModel()));
  ASSERT_TRUE(slow.ReadUntil(v1::Event::kPassStatistics));
  ExpectError(Call(server, UploadOf(LayerModel())).Finish(), grpc::UNAVAILABLE, Reason::kQueueFull);
  slow.Cancel();
  EXPECT_EQ(slow.Finish().error_code(), grpc::CANCELLED);
  ASSERT_TRUE(server.Reports(R"(whittle_calls_total{method="OptimizeStream",reason="CANCELLED"} 1)"));
  EXPECT_TRUE(Call(server, UploadOf(LayerModel())).Finish().ok());
}

TEST(Service, TwoWorkersRunTwoJobsAtOnce) {
  const Server server({"--workers", "2"});
  Call slow(server, UploadOf(SlowModel()));
  ASSERT_TRUE(slow.ReadUntil(v1::Event::kPassStatistics));
  EXPECT_TRUE(Call(server, UploadOf(LayerModel())).Finish().ok());
  EXPECT_TRUE(server.Reports("whittle_busy_workers 1"));
  slow.Cancel();
  EXPECT_FALSE(slow.Finish().ok());
}

TEST(Service, SigtermRefusesNewCallsAndLetsRunningOnesFinish) {
  Server server;
  const pid_t worker = server.process().Children().at(0);
  kill(worker, SIGSTOP);
  Call running(server, UploadOf(LayerModel()));
  ASSERT_TRUE(server.Reports("whittle_busy_workers 1"));
  kill(server.process().id(), SIGTERM);
  ASSERT_TRUE(Eventually([&] { return server.process().err().contains("stopping"); }));
  ExpectError(Call(server, UploadOf(LayerModel())).Finish(), grpc::UNAVAILABLE, Reason::kDraining);
  kill(worker, SIGCONT);
  EXPECT_TRUE(running.Finish().ok());
  EXPECT_EQ(server.process().Wait().status, 0);
  EXPECT_FALSE(fs::exists("/proc/" + std::to_string(worker)));
}

TEST(Service, BadSettingsStopItAtTheStart) {
  const Server first;
  const TempFolder no_drivers;
  const auto start = [&](const std::string& setting) {
    return RunProgram({"env", "WHITTLED_LISTEN=127.0.0.1:0", "OCL_ICD_VENDORS=" + no_drivers.path().string(), setting,
                       ProgramPath("whittled"), "--metrics-listen", ""});
  };
  EXPECT_THAT(start("WHITTLED_LISTEN=" + first.address()).err, StartsWith("whittled: cannot listen on"));
  EXPECT_THAT(start("WHITTLED_LISTEN=0.0.0.0:0").err, HasSubstr("--allow-unauthenticated"));
  EXPECT_THAT(start("WHITTLED_DEVICE=gpu").err, HasSubstr("no OpenCL device"));
  EXPECT_EQ(start("WHITTLED_WORKERS=many").status, 2);
}

TEST(Grpcurl, TheReadmesRecipeWorks) {
  const std::string readme = ReadFile(SourcePath("README.md"));
  const size_t middle = readme.find("grpcurl -plaintext");
  ASSERT_NE(middle, std::string::npos);
  const size_t start = readme.rfind("```sh\n", middle) + 6;
  std::string recipe = readme.substr(start, readme.find("```", start) - start);
  const Server server;
  recipe.replace(recipe.find("localhost:50051"), std::string_view("localhost:50051").size(), server.address());

  const TempFolder folder;
  WriteFile(folder / "in.onnx", LayerModel(800).SerializeAsString());
  const Finished run = RunProgram({"env", "--chdir", folder.path(), "bash", "-euo", "pipefail", "-c", recipe});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, HasSubstr(R"("nodes": 1,)"));
  ASSERT_EQ(Whittle({"optimize", folder / "in.onnx", folder / "local.onnx"}).status, 0);
  EXPECT_TRUE(ReadFile(folder / "out.onnx") == ReadFile(folder / "local.onnx"));
}

TEST(Grpcurl, FindsHealthCapabilitiesAndErrorDetailsByReflection) {
  const Server server;
  const auto call = [&](const std::string& method, const std::string& json) {
    const Finished run = RunProgram({"grpcurl", "-plaintext", "-d", json, server.address(), method});
    return run.out + run.err;
  };
  EXPECT_THAT(call("grpc.health.v1.Health/Check", R"({"service":"whittle.v1.OptimizerService"})"),
              HasSubstr(R"("SERVING")"));
  EXPECT_THAT(call("whittle.v1.OptimizerService/GetCapabilities", "{}"), HasSubstr("remove-identity"));
  EXPECT_THAT(call("whittle.v1.OptimizerService/Optimize", "{}"), HasSubstr(R"("reason": "MODEL_INVALID")"));
  EXPECT_THAT(call("whittle.v1.OptimizerService/Optimize", R"({"options":{"weights":"WEIGHTS_EXTERNAL"}})"),
              HasSubstr("OPTION_INVALID"));
}

}  // namespace
}  // namespace whittle::test
