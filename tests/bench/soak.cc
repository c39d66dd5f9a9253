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

constexpr int kCalls = 100'000;
constexpr int kClients = 64;
// The last is rare, and each of its calls takes another's worker away.
constexpr int kCallers = 4;

struct Sample {
  std::string model;
  std::string result;  // Of a local run.
};

std::string MarkerOf(int caller) { return fmt::format("[OF-CALLER-{:04}]", caller); }

struct Caller {
  std::string token;
  std::vector<Sample> samples;  // The last is large.
};

// Each weight is full of the caller's marker, which as floats is finite.
Caller MakeCaller(int number) {
  Caller caller{.token = std::to_string(number)};
  // ONNX Runtime folds this one, in memory that it has used for nothing else.
  const onnx::ModelProto interpreted =
      ParseModel(R"(g () => (int32[64,16] y, float[2] z) <uint8[64,0] a = {}, uint8[0,16] b = {}, float[2] c = {1,2}> {
    y = MatMulInteger(a, b) z = Softmax(c) })");
  for (onnx::ModelProto model :
       {interpreted, LayerModel(8), LayerModel(64), LayerModel(200), ChainModel(100), HeavyModel(5 << 20)}) {
    model.set_doc_string(MarkerOf(number));
    for (onnx::TensorProto& weight : *model.mutable_graph()->mutable_initializer()) {
      if (weight.name() != "w") continue;
      std::string& bytes = *weight.mutable_raw_data();
      const std::string marker = MarkerOf(number);
      for (size_t at = 0; at + marker.size() <= bytes.size(); at += marker.size())
        bytes.replace(at, marker.size(), marker);
    }
    caller.samples.push_back({.model = model.SerializeAsString(), .result = Optimize(model).bytes()});
  }
  return caller;
}

std::string EndOf(const grpc::Status& status, const std::string& got = "", const std::string& wanted = "") {
  for (int caller = 0; caller < kCallers && !wanted.empty() && got != wanted; ++caller) {
    if (got.contains(MarkerOf(caller)) && !wanted.contains(MarkerOf(caller))) return "ANOTHER CALLER'S MARKER";
  }
  if (status.ok()) return got == wanted && !got.empty() ? "the right bytes" : "WRONG BYTES";
  if (status.error_code() == grpc::CANCELLED) return "CANCELLED";
  return std::string(NameOf(FromStatus(status, "").reason));
}

class Client {
 public:
  Client(const std::string& address, const std::vector<Caller>& callers, unsigned seed)
      : address_(address), callers_(callers), stub_(Connect(address)), random_(seed) {}

  // For the next call.
  void ChooseCaller() {
    caller_ = random_() % 200 == 0 ? &callers_.back() : &callers_[random_() % (callers_.size() - 1)];
  }

  std::string Streamed() {
    const Sample& sample = Pick();
    Call call(stub_, UploadOf(sample.model), As());
    const grpc::Status status = call.Finish();
    return EndOf(status, call.result(), sample.result);
  }

  std::string Inline() {
    const Sample& sample = Pick();
    std::string result;
    const grpc::Status status = CallInline(*stub_, sample.model, &result, caller_->token);
    return EndOf(status, result, sample.result);
  }

  std::string Truncated() {
    const std::string& model = caller_->samples[1 + random_() % 3].model;
    return EndOf(
        Call(stub_, UploadOf(std::string_view(model).substr(0, 1 + random_() % (model.size() / 2))), As()).Finish());
  }

  std::string OutOfOrder() {
    std::vector<Message> messages = UploadOf(Pick().model);
    messages.erase(messages.begin() + static_cast<int>(random_() % messages.size()));
    return EndOf(Call(stub_, messages, As()).Finish());
  }

  std::string Cancelled() {
    const Sample& sample = Pick();
    Call call(stub_, UploadOf(sample.model), As());
    if (random_() % 2 == 0) call.ReadUntil(random_() % 2 == 0 ? v1::Event::kPassStatistics : v1::Event::kManifest);
    call.Cancel();
    const grpc::Status status = call.Finish();
    // A cancel that comes after the server's OK may still lose the events.
    const bool has_summary = !call.events().empty() && call.events().back().has_summary();
    return status.ok() && !has_summary ? "CANCELLED" : EndOf(status, call.result(), sample.result);
  }

  std::string Hurried() {
    const Sample& sample = Pick();
    Call call(stub_, UploadOf(sample.model),
              {.headers = As().headers, .timeout = std::chrono::milliseconds(1 + random_() % 500)});
    const grpc::Status status = call.Finish();
    return EndOf(status, call.result(), sample.result);
  }

  std::string LeftUploading() {
    std::vector<Message> messages = UploadOf(Pick().model);
    messages.pop_back();
    return EndOf(Call(stub_, messages, {.stays_open = true, .headers = As().headers}).Finish());
  }

  std::string LeftDownloading() {
    const Sample& sample = caller_->samples.back();
    Call call(stub_, UploadOf(sample.model), As());
    if (call.ReadUntil(v1::Event::kManifest)) std::this_thread::sleep_for(3s);
    const grpc::Status status = call.Finish();
    return EndOf(status, call.result(), sample.result);
  }

  std::string HungUp() {
    // Its connection goes with it.
    Call call(Connect(address_), UploadOf(Pick().model), As());
    if (call.ReadUntil(v1::Event::kProgress)) call.Cancel();
    const grpc::Status status = call.Finish();
    return status.ok() ? "CANCELLED" : EndOf(status);
  }

  std::mt19937& random() { return random_; }

 private:
  CallOptions As() const { return {.headers = {{"authorization", "Bearer " + caller_->token}}}; }

  // The first and the last are slow, and rare.
  const Sample& Pick() {
    const std::vector<Sample>& samples = caller_->samples;
    const auto draw = random_() % 200;
    return draw == 0 ? samples.front() : draw < 3 ? samples.back() : samples[1 + random_() % (samples.size() - 2)];
  }

  const std::string& address_;
  const std::vector<Caller>& callers_;
  const Caller* caller_ = nullptr;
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

struct Tally {
  std::map<std::string, int> ends;
  int unexpected = 0;
  int crashed = 0;
};

Tally MakeCalls(const Server& server, const std::vector<Caller>& callers, int calls, unsigned first_seed) {
  const std::vector<Behaviour> behaviours = Behaviours();
  std::vector<double> shares;
  for (const Behaviour& behaviour : behaviours) shares.push_back(behaviour.share);
  Tally tally;
  std::mutex mutex;
  std::atomic<int> left = calls;
  const auto run_client = [&](unsigned seed) {
    Client client(server.address(), callers, seed);
    std::discrete_distribution<size_t> choose(shares.begin(), shares.end());
    while (left-- > 0) {
      const Behaviour& behaviour = behaviours[choose(client.random())];
      client.ChooseCaller();
      const std::string end = (client.*behaviour.call)();
      const std::scoped_lock lock(mutex);
      ++tally.ends[behaviour.name + ": " + end];
      tally.unexpected += behaviour.ends.contains(end) || end == "WORKER_CRASHED" ? 0 : 1;
      tally.crashed += end == "WORKER_CRASHED" ? 1 : 0;
    }
  };
  std::vector<std::jthread> clients;
  for (int i = 0; i < kClients; ++i) clients.emplace_back(run_client, first_seed + i);
  clients.clear();
  return tally;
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
  std::vector<Caller> callers;
  std::string tokens;
  for (int number = 0; number < kCallers; ++number) tokens += callers.emplace_back(MakeCaller(number)).token + "\n";
  const TempFolder folder;
  WriteFile(folder / "tokens", tokens);
  Server server({"--workers", "2", "--queue-length", "128", "--upload-stall", "2s", "--download-stall", "2s",
                 "--token-file", folder / "tokens"});
  card.Check("sandbox", server.Logged("sandbox: "), server.Logged("sandbox: ") == "on", "on");
  // The first calls bring in the pages of the libraries, and gRPC's threads.
  MakeCalls(server, callers, 4 * kClients, 1000);
  server.ComesToRest();
  std::this_thread::sleep_for(2s);
  const Holdings before = HoldingsOf(server);

  const Stopwatch stopwatch;
  std::set<pid_t> killed;
  std::jthread killer(KillWorkers, std::ref(server), std::ref(killed));
  const Tally tally = MakeCalls(server, callers, kCalls, 0);
  killer = {};
  Scorecard::Note(fmt::format("{} calls from {} clients of {} callers", kCalls, kClients, kCallers),
                  fmt::format("{:.1f} s", SecondsOf(stopwatch.elapsed())));
  for (const auto& [end, count] : tally.ends) Scorecard::Note("  " + end, fmt::to_string(count));
  const auto crashes = static_cast<int>(server.Metric(R"(whittle_worker_restarts_total{cause="crashed"})"));
  card.Check("workers that died, and calls that it cost", fmt::format("{}, {}", crashes, tally.crashed),
             std::max(crashes, tally.crashed) <= std::ssize(killed),
             fmt::format("at most the {} killed", killed.size()));
  card.Check("calls that ended as they should not", fmt::to_string(tally.unexpected), tally.unexpected == 0, "none");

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
  // One for each place, one more for a caller, and a fresh one. Each has a folder.
  const auto workers = std::ssize(server.process().Children());
  const auto folders = std::ranges::count_if(
      ListFiles(server.spool_dir()), [](const std::string& path) { return std::ranges::count(path, '/') == 1; });
  card.Check("workers afterwards, and their folders", fmt::format("{}, {}", workers, folders),
             std::max(workers, folders) <= 4, "at most 4");
  card.CheckPeakMemory(server);
}

}  // namespace whittle::test
