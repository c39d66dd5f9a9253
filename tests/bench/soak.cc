// Many clients, some of them faulty, while workers are killed. Nothing may go wrong, and nothing may be left.
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "core/base/text.h"
#include "rpc/durations.h"
#include "rpc/status.h"
#include "tests/bench/load_test.h"
#include "tests/service/calls.h"

namespace whittle::test {
namespace {

using namespace std::chrono_literals;

constexpr int kCalls = 10'000;
constexpr int kClients = 64;

struct Sample {
  std::string model;
  std::string result;  // Of a local run.
};

Sample SampleOf(const onnx::ModelProto& model) {
  return {.model = model.SerializeAsString(), .result = Optimize(model).bytes()};
}

std::string EndOf(const grpc::Status& status, const std::string& got = "", const std::string& wanted = "") {
  if (status.ok()) return got == wanted && !got.empty() ? "the right bytes" : "WRONG BYTES";
  if (status.error_code() == grpc::CANCELLED) return "CANCELLED";
  return std::string(NameOf(FromStatus(status, "").reason));
}

class Client {
 public:
  Client(const std::string& address, const std::vector<Sample>& samples, unsigned seed)
      : address_(address), samples_(samples), stub_(Connect(address)), random_(seed) {}

  std::string Streamed() {
    const Sample& sample = Pick();
    Call call(stub_, UploadOf(sample.model));
    const grpc::Status status = call.Finish();
    return EndOf(status, call.result(), sample.result);
  }

  std::string Inline() {
    const Sample& sample = Pick();
    std::string result;
    const grpc::Status status = CallInline(*stub_, sample.model, &result);
    return EndOf(status, result, sample.result);
  }

  std::string Truncated() {
    const std::string& model = Pick().model;
    return EndOf(Call(stub_, UploadOf(std::string_view(model).substr(0, 1 + random_() % (model.size() / 2)))).Finish());
  }

  std::string OutOfOrder() {
    std::vector<Message> messages = UploadOf(Pick().model);
    messages.erase(messages.begin() + static_cast<int>(random_() % messages.size()));
    return EndOf(Call(stub_, messages).Finish());
  }

  std::string Cancelled() {
    const Sample& sample = Pick();
    Call call(stub_, UploadOf(sample.model));
    if (random_() % 2 == 0) call.ReadUntil(random_() % 2 == 0 ? v1::Event::kPassStatistics : v1::Event::kManifest);
    call.Cancel();
    const grpc::Status status = call.Finish();
    // A cancel that comes after the server's OK may still lose the events.
    const bool has_summary = !call.events().empty() && call.events().back().has_summary();
    return status.ok() && !has_summary ? "CANCELLED" : EndOf(status, call.result(), sample.result);
  }

  std::string Hurried() {
    const Sample& sample = Pick();
    Call call(stub_, UploadOf(sample.model), {.timeout = std::chrono::milliseconds(1 + random_() % 500)});
    const grpc::Status status = call.Finish();
    return EndOf(status, call.result(), sample.result);
  }

  std::string LeftUploading() {
    std::vector<Message> messages = UploadOf(Pick().model);
    messages.pop_back();
    return EndOf(Call(stub_, messages, {.stays_open = true}).Finish());
  }

  std::string LeftDownloading() {
    const Sample& sample = samples_.back();
    Call call(stub_, UploadOf(sample.model));
    if (call.ReadUntil(v1::Event::kManifest)) std::this_thread::sleep_for(3s);
    const grpc::Status status = call.Finish();
    return EndOf(status, call.result(), sample.result);
  }

  std::string HungUp() {
    // Its connection goes with it.
    Call call(Connect(address_), UploadOf(Pick().model));
    if (call.ReadUntil(v1::Event::kProgress)) call.Cancel();
    const grpc::Status status = call.Finish();
    return status.ok() ? "CANCELLED" : EndOf(status);
  }

  std::mt19937& random() { return random_; }

 private:
  // The last is large, and rare.
  const Sample& Pick() { return random_() % 50 == 0 ? samples_.back() : samples_[random_() % (samples_.size() - 1)]; }

  const std::string& address_;
  const std::vector<Sample>& samples_;
  std::shared_ptr<Stub> stub_;
  std::mt19937 random_;
};

struct Behaviour {
  std::string name;
  double share;
  std::string (Client::*call)();
  std::set<std::string> ends;  // Besides WORKER_CRASHED.
};

std::vector<Behaviour> Behaviours() {
  const std::string right = "the right bytes";
  return {{"streamed", 42, &Client::Streamed, {right}},
          {"inline", 25, &Client::Inline, {right}},
          {"truncated", 8, &Client::Truncated, {"MODEL_INVALID"}},
          {"message lost", 7, &Client::OutOfOrder, {"UPLOAD_INCOMPLETE"}},
          {"cancelled", 8, &Client::Cancelled, {right, "CANCELLED"}},
          {"short deadline", 4, &Client::Hurried, {right, "DEADLINE_EXCEEDED", "CANCELLED"}},
          {"hung up", 3, &Client::HungUp, {"CANCELLED"}},
          {"left uploading", 2, &Client::LeftUploading, {"UPLOAD_STALLED"}},
          {"left downloading", 1, &Client::LeftDownloading, {right, "DOWNLOAD_STALLED"}}};
}

struct RuleCounters {
  std::map<std::string, int> ends;
  int unexpected = 0;
  int crashed = 0;
};

RuleCounters MakeCalls(const Server& server, const std::vector<Sample>& samples, int calls, unsigned first_seed) {
  const std::vector<Behaviour> behaviours = Behaviours();
  std::vector<double> shares;
  for (const Behaviour& behaviour : behaviours) shares.push_back(behaviour.share);
  RuleCounters counters;
  std::mutex mutex;
  std::atomic<int> left = calls;
  const auto run_client = [&](unsigned seed) {
    Client client(server.address(), samples, seed);
    std::discrete_distribution<size_t> choose(shares.begin(), shares.end());
    while (left-- > 0) {
      const Behaviour& behaviour = behaviours[choose(client.random())];
      const std::string end = (client.*behaviour.call)();
      const std::scoped_lock lock(mutex);
      ++counters.ends[behaviour.name + ": " + end];
      counters.unexpected += behaviour.ends.contains(end) || end == "WORKER_CRASHED" ? 0 : 1;
      counters.crashed += end == "WORKER_CRASHED" ? 1 : 0;
    }
  };
  std::vector<std::jthread> clients;
  for (int i = 0; i < kClients; ++i) clients.emplace_back(run_client, first_seed + i);
  clients.clear();
  return counters;
}

void KillWorkers(const std::stop_token& stop, Server& server, std::set<pid_t>& killed) {
  std::mt19937 random(std::random_device{}());
  while (!stop.stop_requested()) {
    const std::vector<pid_t> workers = server.process().Children();
    if (!workers.empty()) kill(*killed.insert(workers[random() % workers.size()]).first, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 1000));
  }
}

struct Holdings {
  double memory;
  double threads;
  double descriptors;
};

Holdings HoldingsOf(const Server& server) {
  return {server.Metric("process_resident_memory_bytes"), server.Metric("process_threads"),
          server.Metric("process_open_fds")};
}

}  // namespace

void Soak(Scorecard& card) {
  const std::vector<Sample> samples = {SampleOf(LayerModel(8)), SampleOf(LayerModel(64)), SampleOf(LayerModel(200)),
                                       SampleOf(ChainModel(100)), SampleOf(HeavyModel(5 << 20))};
  Server server({"--workers", "2", "--queue-length", "128", "--upload-stall", "2s", "--download-stall", "2s"});
  // The first calls bring in the pages of the libraries, and gRPC's threads.
  MakeCalls(server, samples, 4 * kClients, 1000);
  server.ComesToRest();
  std::this_thread::sleep_for(2s);
  const Holdings before = HoldingsOf(server);

  const Stopwatch stopwatch;
  std::set<pid_t> killed;
  std::jthread killer(KillWorkers, std::ref(server), std::ref(killed));
  const RuleCounters counters = MakeCalls(server, samples, kCalls, 0);
  killer = {};
  Scorecard::Note(fmt::format("{} calls from {} clients", kCalls, kClients),
                  fmt::format("{:.1f} s", SecondsOf(stopwatch.elapsed())));
  for (const auto& [end, count] : counters.ends) Scorecard::Note("  " + end, fmt::to_string(count));
  const auto crashes = static_cast<int>(server.Metric(R"(whittle_worker_restarts_total{cause="crashed"})"));
  card.Check("workers that died, and calls that it cost", fmt::format("{}, {}", crashes, counters.crashed),
             std::max(crashes, counters.crashed) <= std::ssize(killed),
             fmt::format("at most the {} killed", killed.size()));
  card.Check("calls that ended as they should not", fmt::to_string(counters.unexpected), counters.unexpected == 0,
             "none");

  const bool is_at_rest = server.ComesToRest() && server.Reports("whittle_ready_workers 2");
  card.Check("spool, places and workers", is_at_rest ? "all free" : "some held", is_at_rest, "all free");
  // The allocator keeps some partly used pages, and gRPC retires spare threads only after a while.
  constexpr double kSlackBytes = 8 << 20;
  Holdings after{};
  Eventually([&] {
    std::this_thread::sleep_for(1s);
    after = HoldingsOf(server);
    return after.memory <= before.memory + kSlackBytes && after.threads <= before.threads &&
           after.descriptors <= before.descriptors;
  });
  card.Check("memory afterwards", FormatBytes(static_cast<int64_t>(after.memory)),
             after.memory <= before.memory + kSlackBytes,
             "within 8 MiB of " + FormatBytes(static_cast<int64_t>(before.memory)));
  card.Check("threads afterwards", fmt::to_string(after.threads), after.threads <= before.threads,
             fmt::format("{} before", before.threads));
  card.Check("descriptors afterwards", fmt::to_string(after.descriptors), after.descriptors <= before.descriptors,
             fmt::format("{} before", before.descriptors));
  card.CheckPeakMemory(server);
}

}  // namespace whittle::test
