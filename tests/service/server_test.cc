#include <fmt/format.h>
#include <gmock/gmock.h>

#include <regex>

#include "client/client.h"
#include "tests/service/calls.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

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
  EXPECT_THAT(kinds, testing::MatchesRegex("P+S[PS]+MCC+Z"));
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

// The files lie side by side in the spool, where a range could run from one into the next.
TEST(Service, ATensorCannotReachPastItsFile) {
  const Server server;
  onnx::ModelProto model = LayerModel();
  Files files;
  MoveToFile(*model.mutable_graph()->mutable_initializer(0), "short", files);
  std::vector<Message> messages = UploadOf(model);
  for (const auto& [name, data] : Files{{"short", "1234"}, {"tail", files["short"]}}) {
    v1::File& file = *messages[0].mutable_start()->add_files();
    file.set_name(name);
    file.set_size_bytes(std::ssize(data));
    v1::Chunk& chunk = *messages.emplace(messages.begin() + 1)->mutable_chunk();
    chunk.set_file(name);
    chunk.set_data(data);
  }
  ExpectError(Call(server, messages).Finish(), grpc::INVALID_ARGUMENT, Reason::kModelInvalid, "short");
}

TEST(Service, OneJobCannotNameAnothersFile) {
  const Server server({"--workers", "2"});
  onnx::ModelProto model = LayerModel();
  Files files;
  MoveToFile(*model.mutable_graph()->mutable_initializer(0), "secret", files);
  std::vector<Message> victim = UploadOf(files["secret"]);
  victim[0].mutable_start()->mutable_files(0)->set_name("secret");
  victim[1].mutable_chunk()->set_file("secret");
  victim.pop_back();
  const Call open(server, victim, {.stays_open = true});
  ASSERT_TRUE(Eventually([&] { return server.Metric("whittle_spool_bytes") > 0; }));
  EXPECT_THAT(ListFiles(server.spool_dir()), testing::Each(testing::StartsWith(".whittled-")));
  ExpectError(Call(server, UploadOf(model)).Finish(), grpc::INVALID_ARGUMENT, Reason::kFileMissing);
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

TEST(Service, EachCallLogsOneLineOfJson) {
  const Server server;
  std::vector<Message> messages = UploadOf(LayerModel());
  Call good(server, messages, {.headers = {{"x-request-id", R"(order "7")"}}});
  ASSERT_TRUE(good.Finish().ok());
  EXPECT_EQ(server.Records("[.job_id, .request_id, .caller, .code, .input_nodes, .output_nodes, .received_bytes, "
                           ".sent_bytes, .stages.optimizing > 0]"),
            fmt::format(R"(["{}","order \"7\"","127.0.0.1","OK",4,1,{},{},true])"
                        "\n",
                        good.events()[0].progress().job_id(), LayerModel().ByteSizeLong(), good.result().size()));
}

TEST(Service, NamesFromACallerStayPlainText) {
  const Server server;
  const std::string name = "a\n{\"reason\":\"OK\"}\x1b[2J\xc2\x9b\xe2\x80\xae";
  onnx::ModelProto model = LayerModel();
  model.mutable_graph()->mutable_node(0)->set_input(0, name + "\xff");
  std::vector<Message> messages = UploadOf(model);
  messages[0].mutable_start()->mutable_files(0)->set_name(name);
  messages[1].mutable_chunk()->set_file(name);
  const grpc::Status status = Call(server, messages).Finish();

  const std::string escaped = R"(a\n{"reason":"OK"}\x1b[2J\x9b\u202e)";
  ExpectError(status, grpc::INVALID_ARGUMENT, Reason::kModelInvalid, escaped + R"(\xff)");
  EXPECT_EQ(server.Records("[.reason, (.model + .message | explode | all(. >= 32 and . < 127))]"),
            "[\"MODEL_INVALID\",true]\n");
  EXPECT_THAT(server.Metrics(), testing::Not(HasSubstr("[2J")));
}

TEST(Service, MetricsCountAJobAndGainNoSeries) {
  const Server server;
  const auto count_series = [&] { return std::ranges::count(server.Metrics(), '\n'); };
  const auto series = count_series();
  Call call(server, UploadOf(LayerModel()));
  ASSERT_TRUE(call.Finish().ok());
  ASSERT_FALSE(CallInline(*Connect(server.address()), "no model").ok());
  EXPECT_EQ(count_series(), series);

  EXPECT_EQ(server.Metric(R"(whittle_calls_total{code="OK",method="OptimizeStream",reason="OK"})"), 1);
  EXPECT_EQ(server.Metric(R"(whittle_calls_total{code="INVALID_ARGUMENT",method="Optimize",reason="MODEL_INVALID"})"),
            1);
  EXPECT_EQ(server.Metric("whittle_queue_wait_seconds_count"), 2);
  EXPECT_EQ(server.Metric("whittle_received_bytes_total"), LayerModel().ByteSizeLong() + 8);
  EXPECT_EQ(server.Metric("whittle_sent_bytes_total"), call.result().size());
  for (const char* stage : {"uploading", "queued", "importing", "optimizing", "exporting", "downloading"}) {
    EXPECT_GT(server.Metric(fmt::format(R"(whittle_stage_seconds_total{{stage="{}"}})", stage)), 0) << stage;
  }
  EXPECT_GT(server.Metric(R"(whittle_pass_seconds_total{pass="clean"})"), 0);
  EXPECT_THAT(server.Metrics(), AllOf(HasSubstr("whittle_build_info{version="), HasSubstr("whittle_device_info{gpu=")));
}

TEST(Docs, TheServersPageHasEveryFlagAndMetric) {
  const std::string page = ReadFile(SourcePath("docs/server.md"));
  const std::string text = RunProgram({ProgramPath("whittled"), "--help"}).out + Server().Metrics();
  const std::regex name(R"(--(?!help|version)[a-z-]+|TYPE ((whittle|process)_\w+))");
  int found = 0;
  for (auto match = std::sregex_iterator(text.begin(), text.end(), name); match != std::sregex_iterator();
       ++match, ++found) {
    EXPECT_THAT(page, HasSubstr("`" + match->str((*match)[1].matched ? 1 : 0) + "`"));
  }
  EXPECT_GT(found, 40);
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
  EXPECT_THAT(start("WHITTLED_SPOOL_DIR=" + (no_drivers / "absent").string()).err, HasSubstr("--spool-dir"));
  EXPECT_THAT(start("WHITTLED_HEALTH_LISTEN=" + first.address()).err, HasSubstr("give --health-listen a free port"));
  for (const char* setting :
       {"WORKERS=many", "JOB_TIMEOUT=soon", "MAX_UPLOAD=-1", "MAX_INLINE=3GiB", "UPLOAD_STALL=0"}) {
    EXPECT_EQ(start(std::string("WHITTLED_") + setting).status, 2) << setting;
  }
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
  WriteFile(folder / "model.onnx", LayerModel(800).SerializeAsString());
  const Finished run = RunProgram({"env", "--chdir", folder.path(), "bash", "-euo", "pipefail", "-c", recipe});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, HasSubstr(R"("nodes": 1,)"));
  ASSERT_EQ(Whittle({"optimize", folder / "model.onnx", folder / "local.onnx"}).status, 0);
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
