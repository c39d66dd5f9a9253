// The server's speed, each time against a peer that is measured in turns with it.
#include <fmt/format.h>
#include <grpcpp/create_channel.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "core/base/sha256.h"
#include "rpc/durations.h"
#include "tests/bench/load_test.h"
#include "tests/service/calls.h"

namespace whittle::test {
namespace {

using Action = std::function<void()>;

void Expect(bool holds, const std::string& complaint) {
  if (!holds) throw std::runtime_error("a measured call failed: " + complaint + "\n");
}

void Expect(const grpc::Status& status) { Expect(status.ok(), status.error_message()); }

// The median seconds of each action, after one round to warm up.
std::vector<double> TimeInTurns(int rounds, const std::vector<Action>& actions) {
  std::vector<std::vector<double>> samples(actions.size());
  for (int round = 0; round <= rounds; ++round) {
    for (size_t i = 0; i < actions.size(); ++i) {
      const Stopwatch stopwatch;
      actions[i]();
      if (round > 0) samples[i].push_back(SecondsOf(stopwatch.elapsed()));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& seconds : samples) {
    std::ranges::sort(seconds);
    medians.push_back(seconds[seconds.size() / 2]);
  }
  return medians;
}

std::string InMilliseconds(double seconds) { return fmt::format("{:.2f} ms", seconds * 1000); }

// With gRPC's own settings.
std::unique_ptr<Stub> ConnectPlainly(const std::string& address) {
  return v1::OptimizerService::NewStub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
}

class EchoServer {
 public:
  EchoServer() {
    Expect(Eventually([&] { return process_.err().ends_with('\n'); }), "the echo did not start");
    stub_ = ConnectPlainly(process_.err().substr(0, process_.err().size() - 1));
  }

  Stub& stub() const { return *stub_; }

  void Stream(const std::vector<Message>& messages) const {
    grpc::ClientContext context;
    const auto stream = stub_->OptimizeStream(&context);
    for (const Message& message : messages) stream->Write(message);
    stream->WritesDone();
    for (v1::OptimizeStreamResponse response; stream->Read(&response);) {
    }
    Expect(stream->Finish());
  }

 private:
  Process process_{{fs::read_symlink("/proc/self/exe"), "--echo"}};
  std::unique_ptr<Stub> stub_;
};

void RunJobs(const Server& server, const std::string& model, int jobs) {
  constexpr int kClients = 4;
  std::atomic<int> failures = 0;
  {
    std::vector<std::jthread> clients;
    for (int i = 0; i < kClients; ++i) {
      clients.emplace_back([&] {
        const auto stub = ConnectPlainly(server.address());
        for (int job = 0; job < jobs / kClients; ++job) failures += CallInline(*stub, model).ok() ? 0 : 1;
      });
    }
  }
  Expect(failures == 0, "a graph-heavy job");
}

// The server has one worker. It keeps one for a second caller, and each call of three needs a fresh one.
double SecondsWithCallersInTurn(const std::string& model, int callers) {
  constexpr int kCalls = 18;
  const TempFolder folder;
  WriteFile(folder / "tokens", "0\n1\n2\n");
  const Server server({"--token-file", folder / "tokens"});
  const auto stub = ConnectPlainly(server.address());
  const auto burst = [&] {
    for (int i = 0; i < kCalls; ++i) Expect(CallInline(*stub, model, nullptr, std::to_string(i % callers)));
  };
  return TimeInTurns(10, {burst}).front() / kCalls;
}

}  // namespace

void MeasureCancellation(Scorecard& card) {
  const Server server;
  const std::vector<Message> upload = UploadOf(SlowModel());
  double longest = 0;
  for (int round = 0; round < 5; ++round) {
    Call call(server, upload);
    Expect(call.ReadUntil(v1::Event::kPassStatistics), "a slow job");
    const Stopwatch stopwatch;
    call.Cancel();
    Expect(server.ComesToRest() && server.Reports("whittle_ready_workers 1"), "the server did not come to rest");
    longest = std::max(longest, SecondsOf(stopwatch.elapsed()));
  }
  card.Check("from a cancel to a free worker and disk, at worst", InMilliseconds(longest), longest < 1, "under 1 s");
}

void MeasureScaling(Scorecard& card) {
  constexpr int kJobs = 24;
  const std::string model = ChainModel(3000).SerializeAsString();
  const Server one({"--workers", "1"});
  const Server two({"--workers", "2"});
  const std::vector<double> seconds =
      TimeInTurns(15, {[&] { RunJobs(one, model, kJobs); }, [&] { RunJobs(two, model, kJobs); }});
  Scorecard::Note("jobs of 9000 nodes a second, one worker", fmt::format("{:.1f}", kJobs / seconds[0]));
  Scorecard::Note("with two workers", fmt::format("{:.1f}", kJobs / seconds[1]));
  card.Check("ratio", fmt::format("{:.2f}", seconds[0] / seconds[1]), seconds[0] / seconds[1] >= 1.5, "at least 1.5");
}

void MeasureLatency(Scorecard& card) {
  const std::string model = LayerModel(4).SerializeAsString();
  const Server server;
  const EchoServer echo;
  const auto stub = ConnectPlainly(server.address());
  // In bursts, since a call that follows the other server's would find its own threads asleep.
  constexpr int kBurst = 20;
  const auto burst = [&](Stub& target) {
    return [&] {
      for (int i = 0; i < kBurst; ++i) Expect(CallInline(target, model));
    };
  };
  const std::vector<double> seconds = TimeInTurns(50, {burst(*stub), burst(echo.stub())});
  Scorecard::Note(fmt::format("a warm call with a model of {} bytes", model.size()),
                  InMilliseconds(seconds[0] / kBurst));
  Scorecard::Note("a plain gRPC echo of them", InMilliseconds(seconds[1] / kBurst));
  card.Check("ratio", fmt::format("{:.1f}", seconds[0] / seconds[1]), seconds[0] / seconds[1] <= 20, "at most 20");
  for (const int callers : {2, 3}) {
    const double call = SecondsWithCallersInTurn(model, callers);
    Scorecard::Note(fmt::format("the call with {} callers in turn", callers),
                    fmt::format("{}, {:.1f} times the echo", InMilliseconds(call), call * kBurst / seconds[1]));
  }
}

void MeasureStreaming(Scorecard& card) {
  const TempFolder folder;
  const std::string model = HeavyModel(400'000'000).SerializeAsString();
  const std::vector<Message> upload = UploadOf(model);
  WriteFile(folder / "in.onnx", model);
  Server server;
  const EchoServer echo;
  const auto optimize = [&](const std::string& address) {
    const Finished run = Whittle({"optimize", folder / "in.onnx", folder / "out.onnx", "--server", address});
    Expect(run.status == 0, run.err);
    fs::remove(folder / "out.onnx");
  };
  const std::vector<double> seconds = TimeInTurns(5, {[&] { optimize(server.address()); }, [&] { optimize(""); },
                                                      [&] { echo.Stream(upload); }, [&] { Sha256().Add(model); }});
  Scorecard::Note("a model of 400 MB through the server", InMilliseconds(seconds[0]));
  Scorecard::Note("its local run", InMilliseconds(seconds[1]));
  Scorecard::Note("its echo", InMilliseconds(seconds[2]));
  Scorecard::Note("its digest", InMilliseconds(seconds[3]));
  const double ratio = seconds[0] / (seconds[1] + seconds[2] + seconds[3]);
  card.Check("ratio to their sum", fmt::format("{:.2f}", ratio), ratio <= 2, "at most 2");

  Call slow_reader(server, upload);
  Expect(slow_reader.ReadUntil(v1::Event::kChunk), "a large job");
  std::this_thread::sleep_for(std::chrono::seconds(2));
  Expect(slow_reader.Finish());
  card.CheckPeakMemory(server);
}

}  // namespace whittle::test
