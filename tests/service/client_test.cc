#include "client/client.h"

#include <gmock/gmock.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <csignal>
#include <fstream>

#include "core/base/sha256.h"
#include "tests/service/calls.h"

namespace whittle::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Client : public testing::Test {
 protected:
  Client() { WriteFile(request_.input, LayerModel().SerializeAsString()); }

  void ExpectNothingWritten() const { EXPECT_THAT(ListFiles(folder_.path()), ElementsAre("in.onnx")); }

  TempFolder folder_;
  client::Request request_{.input = folder_ / "in.onnx", .output = folder_ / "out.onnx"};
};

TEST_F(Client, WaitsAsLongAsTheServerHintsAndTriesAgain) {
  const Server server({"--queue-length", "0"});
  std::optional<Call> holder(std::in_place, server, StartOf(1), CallOptions{.stays_open = true});
  ASSERT_TRUE(server.Reports("whittle_active_calls 1"));
  std::vector<std::chrono::milliseconds> pauses;
  request_.request_id = "order-7";
  request_.on_retry = [&](const Error& error, std::chrono::milliseconds pause) {
    EXPECT_EQ(error.reason, Reason::kQueueFull);
    pauses.push_back(pause);
    holder.reset();
    ASSERT_TRUE(server.ComesToRest());
  };
  EXPECT_TRUE(client::Client(server.address()).Optimize(request_));
  EXPECT_THAT(pauses, ElementsAre(testing::AllOf(testing::Ge(1000ms), testing::Le(1500ms))));
  EXPECT_EQ(server.Records(R"(select(.request_id == "order-7") | .reason)"), "\"QUEUE_FULL\"\n\"OK\"\n");
}

TEST_F(Client, AStopEndsALocalRunAndLeavesNothing) {
  std::stop_source source;
  request_.stop_token = source.get_token();
  request_.on_event = [&](const v1::Event& event) {
    if (event.progress().stage() == v1::STAGE_EXPORTING) source.request_stop();
  };
  EXPECT_EQ(client::OptimizeLocally(request_).error_or(Error()).reason, Reason::kCancelled);
  ExpectNothingWritten();
}

TEST_F(Client, AStopEndsAnUploadOrAPauseAndLeavesNothing) {
  WriteFile(request_.input, HeavyModel(8 << 20).SerializeAsString());
  std::optional<Server> server(std::in_place);
  const client::Client client(server->address(), {.retries = 1000});
  for (const bool is_reachable : {true, false}) {
    if (!is_reachable) server.reset();
    std::stop_source source;
    request_.stop_token = source.get_token();
    request_.on_transfer = [&](client::Direction, int64_t, int64_t) { source.request_stop(); };
    request_.on_retry = [&](const Error&, std::chrono::milliseconds) { source.request_stop(); };
    EXPECT_EQ(client.Optimize(request_).error_or(Error()).reason, Reason::kCancelled);
    ExpectNothingWritten();
  }
}

TEST_F(Client, OutlivesARestartInTheMiddleOfItsDownload) {
  WriteFile(request_.input, LayerModel(3000).SerializeAsString());
  std::optional<Server> server(std::in_place);
  const std::string address = server->address();
  bool has_restarted = false;
  request_.on_transfer = [&](client::Direction direction, int64_t /*done*/, int64_t /*total*/) {
    if (direction != client::Direction::kDownload || std::exchange(has_restarted, true)) return;
    server.reset();
    server.emplace(std::vector<std::string>{"--listen", address});
  };
  ASSERT_TRUE(client::Client(address).Optimize(request_));
  EXPECT_TRUE(server->HasEnded(1, "OK"));
  EXPECT_THAT(ListFiles(folder_.path()), ElementsAre("in.onnx", "out.onnx"));
}

// The two data files lie side by side in the upload, and so make one extent.
TEST_F(Client, UntouchedWeightsAreNotSentBack) {
  onnx::ModelProto model = ParseModel("g (float[262144] x) => (y) { a = Identity(x) b = Add(a, v) y = Mul(b, w) }");
  Files files;
  for (const std::string name : {"v", "w"}) MoveToFile(AddWeight(model, name, {1 << 18}), name + ".bin", files);
  files["w.bin"][0] ^= 1;
  for (const auto& [name, bytes] : files) WriteFile(folder_ / name, bytes);
  WriteFile(request_.input, model.SerializeAsString());
  request_.wants_digests = true;
  const v1::Summary local = client::OptimizeLocally(request_).value();
  const std::string data = ReadFile(folder_ / "out.onnx.data");
  request_.wants_digests = false;
  const Server server;
  for (const bool may_omit_digests : {false, true}) {
    request_.may_omit_digests = may_omit_digests;
    for (const char* name : {"out.onnx", "out.onnx.data"}) fs::remove(folder_ / name);
    const v1::Summary remote = client::Client(server.address()).Optimize(request_).value();
    EXPECT_TRUE(ReadFile(folder_ / "out.onnx.data") == data);
    EXPECT_EQ(remote.output().files(1).sha256(), may_omit_digests ? "" : local.output().files(1).sha256());
  }
  EXPECT_LT(server.Metric("whittle_sent_bytes_total"), 2000);
}

TEST_F(Client, AnInputThatChangesBeforeItIsReusedGivesNoResult) {
  WriteFile(request_.input, HeavyModel(4 << 20).SerializeAsString());
  const Server server;
  request_.may_omit_digests = true;
  // With a verdict at stake, not even a change that leaves no trace gets through.
  for (const bool verifies : {false, true}) {
    const auto written = fs::last_write_time(request_.input);
    request_.options.set_verify(verifies);
    request_.on_event = [&](const v1::Event& /*event*/) {
      std::fstream(request_.input, std::ios::in | std::ios::out).seekp(1 << 20) << verifies << "changed";
      if (verifies) fs::last_write_time(request_.input, written);
    };
    EXPECT_EQ(client::Client(server.address()).Optimize(request_).error_or(Error()).reason, Reason::kIoError);
    ExpectNothingWritten();
  }
}

TEST_F(Client, TriesNoOtherCodeAgainAndNoMoreOftenThanAsked) {
  const Server server({"--max-nodes", "1"});
  int retries = 0;
  request_.on_retry = [&](const Error& /*error*/, std::chrono::milliseconds /*pause*/) { ++retries; };
  EXPECT_EQ(client::Client(server.address()).Optimize(request_).error().reason, Reason::kModelTooLarge);
  EXPECT_EQ(retries, 0);
  const std::string nobody = Server().address();
  EXPECT_EQ(client::Client(nobody, {.retries = 1}).Optimize(request_).error().reason, Reason::kServerUnreachable);
  EXPECT_EQ(std::exchange(retries, 0), 1);
  EXPECT_FALSE(client::Client(nobody).Optimize(request_));
  EXPECT_EQ(retries, 3);
}

TEST_F(Client, ATimeoutEndsARemoteOrALocalJob) {
  Server server;
  kill(server.process().Children().at(0), SIGSTOP);
  WriteFile(request_.input, SlowModel().SerializeAsString());
  for (const std::string& address : {server.address(), std::string()}) {
    const Finished run =
        Whittle({"optimize", request_.input, request_.output, "--timeout", "500ms", "--server", address});
    EXPECT_EQ(run.status, 6);
    EXPECT_THAT(run.err, HasSubstr("give a longer --timeout"));
    ExpectNothingWritten();
  }
  EXPECT_TRUE(server.ComesToRest());
}

// Answers every upload with the events that it is given, as no whittled would.
class LyingServer final : public v1::OptimizerService::Service {
 public:
  explicit LyingServer(std::vector<v1::Event> events) : events_(std::move(events)) {
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_)
                  .RegisterService(this)
                  .BuildAndStart();
  }

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

  grpc::Status OptimizeStream(grpc::ServerContext* /*context*/,
                              grpc::ServerReaderWriter<v1::OptimizeStreamResponse, Message>* stream) override {
    for (Message message; stream->Read(&message);) {
    }
    v1::OptimizeStreamResponse response;
    for (const v1::Event& event : events_) {
      *response.mutable_event() = event;
      stream->Write(response);
    }
    return grpc::Status::OK;
  }

 private:
  std::vector<v1::Event> events_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

std::vector<v1::Event> HonestReply() {
  std::vector<v1::Event> events(3);
  Sha256 digest;
  digest.Add("data");
  v1::File& file = *events[0].mutable_manifest()->add_files();
  file.set_name("model.onnx");
  file.set_size_bytes(4);
  file.set_sha256(digest.Finish());
  events[1].mutable_chunk()->set_file(file.name());
  events[1].mutable_chunk()->set_data("data");
  events[2].mutable_summary();
  return events;
}

TEST_F(Client, WritesNothingOfAReplyThatIsWrong) {
  const auto expect = [&](const std::string& complaint, const std::function<void(std::vector<v1::Event>&)>& spoil) {
    std::vector<v1::Event> events = HonestReply();
    spoil(events);
    const auto summary = client::Client(LyingServer(events).address()).Optimize(request_);
    EXPECT_THAT(summary ? "" : summary.error().message, HasSubstr(complaint));
    ExpectNothingWritten();
  };
  expect("damaged", [](auto& e) { e[1].mutable_chunk()->set_data("dato"); });
  expect("too little", [](auto& e) { e[0].mutable_manifest()->mutable_files(0)->set_size_bytes(5); });
  expect("longer", [](auto& e) { e[2] = e[1]; });
  expect("incomplete", [](auto& e) { e.pop_back(); });
  expect("unlisted", [](auto& e) { e[1].mutable_chunk()->set_file("other"); });
  for (const char* name : {"../escape", "sibling", "in.onnx", "model.onnx"}) {
    expect("did not ask for", [&](auto& e) { e[0].mutable_manifest()->add_files()->set_name(name); });
  }
  EXPECT_TRUE(client::Client(LyingServer(HonestReply()).address()).Optimize(request_));
}

}  // namespace
}  // namespace whittle::test
