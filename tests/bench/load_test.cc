#include "tests/bench/load_test.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace whittle::test {

void Scorecard::Note(const std::string& what, const std::string& value) {
  fmt::println("  {:<52} {:>12}", what, value);
  std::fflush(stdout);
}

void Scorecard::Check(const std::string& what, const std::string& value, bool is_met, const std::string& goal) {
  Note(what, fmt::format("{:>12}  {} ({})", value, is_met ? "ok" : "MISSED", goal));
  misses_ += is_met ? 0 : 1;
}

void Scorecard::CheckPeakMemory(Server& server) {
  const std::string status = ReadFile(fmt::format("/proc/{}/status", server.process().id()));
  const int64_t peak = std::stoll(status.substr(status.find("VmHWM:") + 6)) * 1024;
  Check("peak memory of the server process", FormatBytes(peak), peak < (150 << 20), "under 150 MiB");
}

namespace {

struct Part {
  std::string_view name;
  void (*run)(Scorecard& card);
};

constexpr auto kParts = std::to_array<Part>({{"soak", Soak},
                                             {"fairness", MeasureFairness},
                                             {"cancel", MeasureCancellation},
                                             {"scaling", MeasureScaling},
                                             {"latency", MeasureLatency},
                                             {"streaming", MeasureStreaming}});

int Main(const std::vector<std::string_view>& names) {
  if (std::ranges::contains(names, "--echo")) ServeEcho();
  if (!std::ranges::all_of(names,
                           [](std::string_view name) { return std::ranges::contains(kParts, name, &Part::name); })) {
    fmt::println(stderr, "usage: ./run bench load [soak] [fairness] [cancel] [scaling] [latency] [streaming]");
    return 2;
  }
  Scorecard card;
  for (const Part& part : kParts) {
    if (!names.empty() && !std::ranges::contains(names, part.name)) continue;
    fmt::println("{}", part.name);
    part.run(card);
  }
  fmt::println("load test: {}", card.misses() == 0 ? "every goal met" : Counted(card.misses(), "goal") + " missed");
  return card.misses() == 0 ? 0 : 1;
}

}  // namespace
}  // namespace whittle::test

int main(int count, char** arguments) try {
  return whittle::test::Main({arguments + 1, arguments + count});
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
