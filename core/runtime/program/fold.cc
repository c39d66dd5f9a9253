#include "core/runtime/program/fold.h"

#include <sys/time.h>

#include <algorithm>
#include <chrono>
#include <ranges>

#include "core/runtime/program/downgrades.h"
#include "core/runtime/program/ort.h"

namespace whittle::runtime {
namespace {

// As floats, these bytes and their complements are ordinary numbers of both signs.
constexpr uint8_t kFirstFiller = 0x41;
constexpr uint8_t kSecondFiller = 0xBF;

HeapBudget BudgetFor(int64_t model_bytes) {
  constexpr int64_t kWorkingBytes = int64_t{1} << 30;
  constexpr int64_t kCopies = 4;
  const int64_t live_bytes = kWorkingBytes + kCopies * model_bytes;
  return {.live_bytes = live_bytes, .total_bytes = kCopies * live_bytes, .allocations = int64_t{1} << 19};
}

// SIGPROF ends the process, and that fails the job. Only work that the budgets overlook comes near this.
void LimitProcessorTime() {
  constexpr std::chrono::seconds kLimit = std::chrono::minutes(5);
  const itimerval time{.it_value = {.tv_sec = kLimit.count()}};
  setitimer(ITIMER_PROF, &time, nullptr);
}

RunResult<LoadedModel> Load(std::string_view model) {
  return LoadedModel::Load(WHITTLE_TRY(MakeRunnable(model, nullptr, {})), /*optimizes=*/false);
}

RunResult<LoadedModel> LoadAtAnyOpset(std::string_view model) {
  RunResult<LoadedModel> loaded = Load(model);
  if (loaded) return loaded;
  for (const std::string& sequence : DowngradesOf(model)) {
    loaded = Load(sequence);
    if (loaded) break;
  }
  return loaded;
}

bool HaveSameBytes(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  return a.dtype() == DType::kString ? std::ranges::equal(a.strings(), b.strings())
                                     : a.bytes().view() == b.bytes().view();
}

}  // namespace

RunResult<std::vector<OutputValue>> Fold(const File& model, const std::vector<std::string>& outputs) {
  LimitProcessorTime();
  const HeapBudget budget = BudgetFor(model.size());
  OrtHeap().Reset(0, budget);
  const LoadedModel loaded = WHITTLE_TRY(LoadAtAnyOpset(WHITTLE_TRY(Map(model)).bytes));
  const auto run_on = [&](uint8_t filler) {
    OrtHeap().Reset(filler, budget);
    return loaded.Run({}, outputs);
  };
  std::vector<OutputValue> first = WHITTLE_TRY(run_on(kFirstFiller));
  const std::vector<OutputValue> second = WHITTLE_TRY(run_on(kSecondFiller));
  if (std::ranges::equal(std::views::join(first), std::views::join(second), HaveSameBytes)) return first;
  return std::unexpected(OrtError{.message = "it leaves some of the result unwritten"});
}

}  // namespace whittle::runtime
