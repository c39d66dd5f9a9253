// One caller takes all that it can, while another makes small calls.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <sstream>
#include <thread>

#include "rpc/durations.h"
#include "tests/bench/load_test.h"
#include "tests/service/calls.h"

namespace whittle::test {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongJob = 1s;
constexpr int kSmallJobs = 20;
constexpr int64_t kSpoolBytes = 200 << 20;

CallOptions As(const std::string& token, bool stays_open = false) {
  return {.stays_open = stays_open, .headers = {{"authorization", "Bearer " + token}}};
}

// Makes the call again and again, however it ends.
std::jthread Repeat(const Server& server, const std::vector<Message>& messages, bool stays_open) {
  return std::jthread([&server, &messages, stays_open](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      Call call(server, messages, As("greedy", stays_open));
      const std::stop_callback on_stop(stop, [&] { call.Cancel(); });
      call.Finish();
      std::this_thread::sleep_for(100ms);
    }
  });
}

}  // namespace

void MeasureFairness(Scorecard& card) {
  const TempFolder folder;
  WriteFile(folder / "tokens", "greedy\nmodest\n");
  const Server server({"--workers", "2", "--queue-length", "38", "--jobs-per-caller", "40", "--token-file",
                       folder / "tokens", "--job-timeout", fmt::format("{}s", kLongJob.count()), "--max-spool",
                       std::to_string(kSpoolBytes)});
  const std::vector<Message> long_job = UploadOf(SlowModel());
  const std::vector<Message> nothing;
  const std::vector<Message> promise = StartOf(kSpoolBytes * 9 / 10);
  std::vector<Message> half_sent = UploadOf(std::string(kSpoolBytes / 8, 'x'));
  half_sent.pop_back();
  std::vector<std::jthread> flood;
  for (int i = 0; i < 12; ++i) flood.push_back(Repeat(server, long_job, /*stays_open=*/false));
  Eventually([&] { return server.Metric("whittle_queued_jobs") >= 8; });
  for (int i = 0; i < 4; ++i) flood.push_back(Repeat(server, half_sent, /*stays_open=*/true));
  for (int i = 0; i < 14; ++i) {
    for (const auto* messages : {&nothing, &promise}) flood.push_back(Repeat(server, *messages, /*stays_open=*/true));
  }
  const bool is_full = server.Reports("whittle_active_calls 40");
  card.Check("the flood takes every place", is_full ? "yes" : "no", is_full, "yes");

  const onnx::ModelProto small = LayerModel();
  const std::string expected = Optimize(small).bytes();
  int right = 0;
  int last_place = 0;
  for (int job = 0; job < kSmallJobs; ++job) {
    Call call(server, UploadOf(small), As("modest"));
    right += call.Finish().ok() && call.result() == expected ? 1 : 0;
    for (const v1::Event& event : call.events()) last_place = std::max(last_place, event.progress().queue_position());
    std::this_thread::sleep_for(100ms);
  }
  Scorecard::Note("the flood's jobs that still wait", fmt::to_string(server.Metric("whittle_queued_jobs")));
  flood.clear();
  std::istringstream waits(server.Records(R"(select(.caller == "token 2") | .stages.queued // 0)"));
  const double longest = std::ranges::fold_left(std::views::istream<double>(waits), 0.0, std::ranges::max);
  card.Check("the other caller's jobs that succeed", fmt::format("{} of {}", right, kSmallJobs), right == kSmallJobs,
             "all");
  card.Check("their last place in the queue", fmt::to_string(last_place), last_place <= 1, "the first");
  // The rest is for killing the long job, and for starting a worker.
  const double ratio = longest / SecondsOf(kLongJob);
  card.Check("their longest wait, in long jobs", fmt::format("{:.2f}", ratio), ratio <= 1.25,
             "one, and a quarter to change over");
}

}  // namespace whittle::test
