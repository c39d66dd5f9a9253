#include "kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

#include "kernels/cpu/block_evaluator.h"
#include "kernels/cpu/schedule.h"

namespace whittle::kernels {
namespace {

using cpu::Buffer;

// How an array is cut into tasks for the threads, and those into blocks.
struct Division {
  int64_t block_elements;
  int64_t task_elements;
  int64_t tasks;
};

// One run of a plan. Threads make the tasks of an array side by side, and hand them over in turn.
class CpuRun {
 public:
  CpuRun(const Plan& plan, const Sink& sink, cpu::Arithmetic& arithmetic, int threads,
         const std::stop_token& stop_token = {})
      : plan_(plan),
        sink_(sink),
        arithmetic_(arithmetic),
        schedule_(cpu::MakeSchedule(plan, /*computes_strips=*/arithmetic.block_elements() == 0)),
        resident_(plan.steps.size()) {
    for (int i = 0; i < threads; ++i) crew_.push_back({.evaluator = {plan, resident_, arithmetic, stop_token}});
  }

  std::expected<void, Failure> Run() {
    std::vector<Buffer> held(plan_.steps.size());
    std::vector<std::vector<StepId>> expiring(plan_.steps.size());
    for (StepId id = 0; id < plan_.steps.size() && !failure_; ++id) {
      if (const auto* load = std::get_if<Load>(&plan_.steps[id].primitive)) resident_[id] = load->memory;
      if (schedule_[id].is_resident && resident_[id] == nullptr) {
        held[id] = Buffer(plan_.steps[id].bytes());
        expiring[schedule_[id].last_read].push_back(id);
      }
      if (held[id].data() != nullptr || schedule_[id].result) Make(id, held[id].data());
      if (held[id].data() != nullptr) resident_[id] = held[id].data();
      for (const StepId expired : expiring[id]) held[expired] = {};
    }
    if (failure_) return std::unexpected(*failure_);
    return {};
  }

 private:
  struct Hand {
    cpu::BlockEvaluator evaluator;
    Buffer task;
  };

  Division Divide(StepId id) const {
    constexpr int64_t kTaskElements = int64_t{1} << 16;
    constexpr double kMaxWorkOfOneTask = 0x1p22;
    const int64_t count = plan_.steps[id].count;
    const bool has_own_size = arithmetic_.block_elements() == 0 || schedule_[id].makes_whole_units;
    const int64_t block = has_own_size ? schedule_[id].block_elements : arithmetic_.block_elements();
    int64_t task = std::max(block, kTaskElements);
    if (schedule_[id].makes_whole_units) {
      task = block;
    } else if (schedule_[id].work > kMaxWorkOfOneTask && count > 0 && count <= task) {
      task = (count - 1) / std::ssize(crew_) + 1;
    }
    return {.block_elements = block, .task_elements = task, .tasks = (count + task - 1) / task};
  }

  // Makes an array in `whole`, or else a task at a time, and delivers it if it is a result.
  void Make(StepId id, std::byte* whole) {
    const Division division = Divide(id);
    next_task_ = 0;
    turn_ = 0;
    std::vector<std::jthread> helpers;
    for (int64_t i = 1; i < std::min(std::ssize(crew_), division.tasks); ++i)
      helpers.emplace_back([&, i] { Work(crew_[i], id, division, whole); });
    Work(crew_.front(), id, division, whole);
    helpers.clear();
    if (exception_) std::rethrow_exception(exception_);
  }

  void Work(Hand& hand, StepId id, const Division& division, std::byte* whole) {
    const Step& step = plan_.steps[id];
    for (int64_t task = 0; !has_stopped_ && (task = next_task_++) < division.tasks;) {
      const int64_t first = task * division.task_elements;
      cpu::Block block{
          .type = step.type, .first = first, .count = std::min(division.task_elements, step.count - first)};
      std::exception_ptr exception = Attempt([&] { Fill(hand, id, division, whole, block); });
      AwaitTurn(task);
      if (!has_stopped_) {
        exception_ = exception ? exception : Attempt([&] { HandOver(hand, id, block); });
        has_stopped_ = failure_ || exception_;
      }
      ++turn_;
      turn_.notify_all();
    }
  }

  // A turn is mostly some microseconds away. A thread that slept for it would be woken on its waker's core.
  void AwaitTurn(int64_t task) const {
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
    while (turn_ != task && std::chrono::steady_clock::now() < patience) std::this_thread::yield();
    for (int64_t turn = turn_; turn != task; turn = turn_) turn_.wait(turn);
  }

  // A thread that left with an exception would never pass on its turn.
  template <class Action>
  static std::exception_ptr Attempt(const Action& action) {
    try {
      action();
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  static void Fill(Hand& hand, StepId id, const Division& division, std::byte* whole, cpu::Block& task) {
    const int64_t width = ByteWidth(task.type);
    if (whole == nullptr && hand.task.size() < task.count * width) hand.task = Buffer(task.count * width);
    task.out = whole == nullptr ? hand.task.data() : whole + task.first * width;
    for (int64_t done = 0; done < task.count && !hand.evaluator.failure(); done += division.block_elements)
      hand.evaluator.PullInto(id, task.first + done, std::min(division.block_elements, task.count - done),
                              task.at(done));
  }

  void HandOver(const Hand& hand, StepId id, const cpu::Block& task) {
    failure_ = hand.evaluator.failure();
    const std::optional<size_t>& result = schedule_[id].result;
    if (!failure_ && result && !Deliver(sink_, *result, {task.out, task.at(task.count)}))
      failure_ = {.kind = Failure::Kind::kHost, .step = id};
  }

  const Plan& plan_;
  const Sink& sink_;
  cpu::Arithmetic& arithmetic_;
  std::vector<cpu::Schedule> schedule_;
  std::vector<const std::byte*> resident_;
  std::vector<Hand> crew_;
  std::atomic<int64_t> next_task_;
  std::atomic<int64_t> turn_;
  std::atomic<bool> has_stopped_;
  // Only the thread whose turn it is touches these.
  std::optional<Failure> failure_;
  std::exception_ptr exception_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : threads_(threads) {}

  std::string name() const override { return "cpu"; }
  std::string device_name() const override { return "host"; }
  std::expected<void, Failure> Execute(const Plan& plan, const Sink& sink, const std::stop_token& stop_token) override {
    return CpuRun(plan, sink, arithmetic_, threads_, stop_token).Run();
  }

 private:
  cpu::Arithmetic arithmetic_;
  int threads_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(int threads) {
  // More would wait for the sink, which writes to one file.
  constexpr int kMaxThreads = 4;
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  return std::make_unique<CpuBackend>(threads > 0 ? threads : std::clamp(cores, 1, kMaxThreads));
}

std::expected<void, Failure> RunInBlocks(const Plan& plan, const Sink& sink, cpu::Arithmetic& arithmetic) {
  return CpuRun(plan, sink, arithmetic, 1).Run();
}

}  // namespace whittle::kernels
