#include "server/worker_pool.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <list>
#include <thread>

#include "core/base/text.h"
#include "server/admission.h"
#include "server/job_queue.h"
#include "server/limits.h"
#include "server/log.h"
#include "server/worker_link.h"

namespace whittle::server {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

// A worker can allocate some tens of MiB between two looks.
constexpr auto kWatchInterval = 10ms;
// Most jobs end by themselves in this time, which is cheaper than a new worker.
constexpr auto kCancellationGrace = 200ms;
// A driver can hold a killed process for much longer, and its job must not wait for that.
constexpr auto kMaxDyingLength = 1s;
// Far more than the events of any job, which wait only while its caller does not read.
constexpr int64_t kMaxWaitingReplyBytes = 16 << 20;
constexpr auto kMaxStartLength = 2min;
// With the pauses between them, these take some seconds.
constexpr int kFailedStartsUntilBroken = 7;
constexpr int kMaxAssignments = 3;

// Nothing after one mishap, and then ever longer, so that workers which keep dying do not spin.
Milliseconds PauseAfter(int mishaps) {
  return mishaps <= 1 ? 0ms : std::min(50ms * (1 << std::min(mishaps - 2, 8)), 5000ms);
}

struct Worker {
  enum class State : uint8_t { kStarting, kReady, kDying, kDismissed };

  bool lives() const { return state < State::kDying; }
  bool is_about_to_end() const { return !lives() && in_state.elapsed() < kMaxDyingLength; }
  bool is_idle() const { return state == State::kReady && !job; }

  pid_t process = 0;
  std::shared_ptr<WorkerLink> link;
  std::optional<std::string> caller;  // None while it is fresh.
  int seat = -1;                      // It gets one with its caller.
  State state = State::kStarting;
  bool has_started = false;
  bool is_stale = false;  // It is replaced once it is idle.
  Stopwatch in_state;     // Since it was spawned, given its last job, or killed.
  std::shared_ptr<PooledJob> job;
  bool may_pass_job_on = false;  // It has not begun the job, and few workers have had it.
  std::optional<Stopwatch> since_cancelled;
};

struct Verdict {
  RestartCause cause;
  Error error;
};

Error Cancelled() { return {.reason = Reason::kCancelled, .message = "the call was cancelled"}; }

// Whether a busy worker has to go.
std::optional<Verdict> Judge(const Worker& worker, const Limits& limits) {
  if (worker.since_cancelled && worker.since_cancelled->elapsed() > kCancellationGrace) {
    return Verdict{RestartCause::kCancelled, Cancelled()};
  }
  if (worker.in_state.elapsed() > limits.job_time) {
    return Verdict{
        RestartCause::kTimeLimit,
        {Reason::kJobTimeLimit,
         fmt::format("the job ran past the server's --job-timeout of {}; raise it, or optimize the model locally",
                     FormatDuration(limits.job_time))}};
  }
  if (OwnMemoryOf(worker.process) > limits.job_memory_bytes) {
    return Verdict{
        RestartCause::kMemoryLimit,
        {Reason::kMemoryLimit,
         fmt::format(
             "the job needs more than the server's --job-memory of {}{}; raise it, or optimize the model locally",
             FormatBytes(limits.job_memory_bytes),
             worker.job->assignment().request().options().verify() ? ", and verification takes twice the model's size"
                                                                   : "")}};
  }
  const std::shared_ptr<JobSpace> space = worker.job->space();
  if (const Result<> counted = space ? space->Recount() : Result<>(); !counted)
    return Verdict{RestartCause::kSpoolLimit, counted.error()};
  return std::nullopt;
}

}  // namespace

// All of the pool's state, which only its own thread touches.
class WorkerPool::Loop {
 public:
  Loop(const Limits& limits, WorkerProcesses& processes, Metrics& metrics)
      : limits_(limits), processes_(processes), metrics_(metrics), thread_([this] { context_.run(); }) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  ~Loop() {
    context_.stop();
    thread_.join();
  }

  template <class Action>
  void Post(Action action) {
    asio::post(context_, [this, action = std::move(action)] {
      action(*this);
      Dispatch();
    });
  }

  Result<v1::GetCapabilitiesResponse> Start() {
    auto description = description_.get_future();
    Post([](Loop& loop) { loop.Spawn(); });
    return description.get();
  }

  void Enqueue(std::shared_ptr<PooledJob> job) { queue_.Add(std::move(job)); }

  void Cancel(const std::shared_ptr<PooledJob>& job) {
    if (queue_.Remove(job)) job->Post(FailureReply(Cancelled()));
    const auto running = std::ranges::find(workers_, job, &Worker::job);
    if (running != workers_.end()) running->since_cancelled.emplace();
  }

  void Refresh() {
    for (Worker& worker : workers_) worker.is_stale = true;
  }

  void Drain() { is_draining_ = true; }

  void Abandon() {
    for (Worker& worker : workers_) {
      if (worker.job) Dismiss(worker, {RestartCause::kCancelled, Draining().error()});
    }
  }

  PoolState state() const {
    const std::scoped_lock lock(state_mutex_);
    return state_;
  }

 private:
  int FreeSeat() const {
    const auto is_taken = [&](int seat) {
      return std::ranges::any_of(workers_, [&](const Worker& worker) { return worker.seat == seat && worker.lives(); });
    };
    int seat = 0;
    while (is_taken(seat)) ++seat;
    return seat;
  }

  void Spawn() {
    const Result<ChildProcess> process = processes_.Spawn(is_described_ ? kWorkerRole : kDescribingRole);
    if (!process) {
      FailToStart(process.error());
      return;
    }
    Worker& worker = workers_.emplace_back(process->id, std::make_shared<WorkerLink>(context_, process->socket));
    // A worker leaves the list only after its link is closed.
    worker.link->Listen(
        [this, &worker](Reply reply) {
          Handle(worker, std::move(reply));
          Dispatch();
        },
        [this, &worker] {
          Stop(worker);
          Dispatch();
        });
  }

  template <class Predicate>
  int CountWorkers(Predicate holds) const {
    return static_cast<int>(std::ranges::count_if(workers_, holds));
  }

  int CountOwned() const {
    return CountWorkers([](const Worker& worker) { return worker.lives() && worker.caller; });
  }

  // Keeps a fresh worker for each job that waits for one, for each place that no caller has taken, and one at least.
  void Replenish(int waiting_jobs) {
    if (!has_started_ || is_draining_) return;
    // A crash decides the pause, so its victim counts until it is buried.
    const int fresh = CountWorkers([](const Worker& worker) {
      return worker.state == Worker::State::kDying || (worker.lives() && !worker.caller);
    });
    for (int lack = std::max({1, waiting_jobs, limits_.workers - CountOwned()}) - fresh - spawns_due_; lack > 0; --lack)
      SpawnAfter(PauseAfter(mishaps_));
  }

  void SpawnAfter(Milliseconds pause) {
    ++spawns_due_;
    auto timer = std::make_shared<asio::steady_timer>(context_, pause);
    timer->async_wait([this, timer](boost::system::error_code /*never cancelled*/) {
      --spawns_due_;
      Spawn();
      Dispatch();
    });
  }

  void FailToStart(const Error& error) {
    if (!std::exchange(is_described_, true)) {
      description_.set_value(std::unexpected(error));
      return;
    }
    Log(error.message);
    ++failed_starts_;
    ++mishaps_;
  }

  void Handle(Worker& worker, Reply reply) {
    // A model may have taken the worker over, so it is believed only where its reply is due.
    if (reply.has_ready()) {
      if (worker.has_started) return;
      worker.state = Worker::State::kReady;
      worker.has_started = true;
      failed_starts_ = 0;
      if (std::exchange(is_described_, true)) return;
      has_started_ = true;
      description_.set_value(reply.ready());
    } else if (worker.job && EndsJob(reply)) {
      if (failed_starts_ == 0) mishaps_ = 0;
      if (reply.retires()) Replace(worker, RestartCause::kDeviceFailed);
      TakeJobFrom(worker)->Post(std::move(reply));
    } else if (worker.job && worker.job->waiting_bytes() > kMaxWaitingReplyBytes) {
      Dismiss(worker, {RestartCause::kMemoryLimit,
                       {Reason::kMemoryLimit, "the job's events pile up in the server; read each as it comes"}});
    } else if (worker.job) {
      worker.may_pass_job_on = false;
      worker.job->Post(std::move(reply));
    }
  }

  std::shared_ptr<PooledJob> TakeJobFrom(Worker& worker) {
    queue_.NoteEnd(worker.job->caller());
    return std::exchange(worker.job, nullptr);
  }

  // Bury follows when the process has gone.
  static void Stop(Worker& worker) {
    worker.link->Close();
    Kill(worker.process);
    worker.state = Worker::State::kDying;
    worker.in_state = {};
  }

  // The worker is not at fault.
  static void Retire(Worker& worker) {
    Stop(worker);
    worker.state = Worker::State::kDismissed;
  }

  void Replace(Worker& worker, RestartCause cause) {
    Retire(worker);
    metrics_.CountRestart(cause);
  }

  void Dismiss(Worker& worker, const Verdict& verdict) {
    Replace(worker, verdict.cause);
    TakeJobFrom(worker)->Post(FailureReply(verdict.error));
  }

  void Bury(Worker& worker, const std::string& ending) {
    if (worker.state == Worker::State::kDismissed) return;
    metrics_.CountRestart(RestartCause::kCrashed);
    if (!worker.has_started) {
      FailToStart(
          {Reason::kWorkerCrashed, fmt::format("a worker died as it started ({}); check the OpenCL drivers", ending)});
      return;
    }
    Log(fmt::format("worker {} died ({})", worker.process, ending));
    if (worker.job && worker.may_pass_job_on && !worker.since_cancelled) {
      // It died idle, just before we noticed. That is not this job's doing.
      queue_.Add(TakeJobFrom(worker));
    } else if (worker.job) {
      TakeJobFrom(worker)->Post(FailureReply(
          {Reason::kWorkerCrashed, fmt::format("the worker died on this model ({}); check the server's memory, and "
                                               "if it happens again, please report the model",
                                               ending)}));
    }
    ++mishaps_;
  }

  // One OOM kill ends every process of a container, so the largest job goes before it comes to that.
  void GuardContainer() {
    const auto is_busy = [](const Worker& worker) { return worker.lives() && worker.job; };
    const int busy = CountWorkers(is_busy);
    // The memory of a killed worker is about to come back.
    if (busy == 0 || std::ranges::any_of(workers_, &Worker::is_about_to_end) || !limits_.container.IsNearlyFull())
      return;
    const auto memory = [&](const Worker& worker) { return is_busy(worker) ? OwnMemoryOf(worker.process) : -1; };
    const std::string cause =
        "the job would take the server past its memory limit of " + FormatBytes(limits_.container.limit_bytes);
    Dismiss(*std::ranges::max_element(workers_, {}, memory),
            {RestartCause::kMemoryLimit,
             busy > 1 ? Error{Reason::kQueueFull, cause + ", beside the other jobs; try again shortly"}
                      : Error{Reason::kMemoryLimit, cause + "; raise it, or optimize the model locally"}});
  }

  void Watch() {
    GuardContainer();
    for (auto worker = workers_.begin(); worker != workers_.end();) {
      if (worker->state == Worker::State::kStarting && worker->in_state.elapsed() > kMaxStartLength) Stop(*worker);
      if (worker->state == Worker::State::kReady && worker->job) {
        if (const auto verdict = Judge(*worker, limits_)) Dismiss(*worker, *verdict);
      }
      const auto ending = worker->state >= Worker::State::kDying ? processes_.TryReap(worker->process) : std::nullopt;
      if (ending) {
        Bury(*worker, *ending);
      } else if (worker->state == Worker::State::kDying && !worker->is_about_to_end()) {
        Bury(*worker, "it is killed, and has not ended");
        worker->state = Worker::State::kDismissed;
      }
      worker = ending ? workers_.erase(worker) : std::next(worker);
    }
  }

  // Follows every change: it hands out jobs, and keeps watch while any worker is other than idle.
  void Dispatch() {
    if (is_draining_) SendAwayQueue(Draining().error());
    for (Worker& worker : workers_) {
      if (worker.is_stale && worker.is_idle()) Retire(worker);
    }
    Replenish(AssignJobs());
    const int ready = CountWorkers([](const Worker& worker) { return worker.state == Worker::State::kReady; });
    const PoolState state{
        .queued_jobs = static_cast<int>(queue_.InOrder().size()),
        .busy_workers = CountWorkers([](const Worker& worker) { return worker.lives() && worker.job; }),
        .ready_workers = std::min(ready, limits_.workers),
        .can_work = ready > 0 || CanStartWorkers()};
    if (!std::ranges::all_of(workers_, &Worker::is_idle)) WatchSoon();
    const std::scoped_lock lock(state_mutex_);
    state_ = state;
  }

  void WatchSoon() {
    if (std::exchange(is_watching_, true)) return;
    watch_timer_.expires_after(kWatchInterval);
    watch_timer_.async_wait([this](boost::system::error_code /*never cancelled*/) {
      is_watching_ = false;
      Watch();
      Dispatch();
    });
  }

  bool CanStartWorkers() const { return failed_starts_ < kFailedStartsUntilBroken; }

  // Returns how many jobs have a place, and wait only for a fresh worker.
  int AssignJobs() {
    int waiting = 0;
    int places = limits_.workers - CountWorkers([](const Worker& worker) { return worker.job != nullptr; });
    while (waiting < std::ssize(queue_.InOrder()) && waiting < places) {
      const std::shared_ptr<PooledJob> job = queue_.InOrder()[waiting];
      Worker* worker = FindWorkerFor(job->caller());
      if (worker == nullptr && CanStartWorkers()) {
        ++waiting;
        continue;
      }
      queue_.Remove(job);
      if (worker != nullptr) {
        places -= Assign(job, *worker) ? 1 : 0;
      } else {
        job->Post(FailureReply({Reason::kQueueFull, "the server's workers fail to start; try again, and see its log"}));
      }
    }
    return waiting;
  }

  // An idle one of the caller's own, or else a fresh one, which becomes that.
  Worker* FindWorkerFor(const std::string& caller) {
    const auto find_idle = [&](const std::optional<std::string>& owner) {
      return std::ranges::find_if(workers_,
                                  [&](const Worker& worker) { return worker.is_idle() && worker.caller == owner; });
    };
    if (const auto own = find_idle(caller); own != workers_.end()) return &*own;
    const auto fresh = find_idle(std::nullopt);
    if (fresh == workers_.end()) return nullptr;
    // With one more than can be busy, two callers who take turns need no new process.
    if (CountOwned() > limits_.workers) RetireLongestIdle();
    fresh->seat = FreeSeat();
    fresh->caller = caller;
    return &*fresh;
  }

  void RetireLongestIdle() {
    const auto idle_time = [](const Worker& worker) {
      return worker.is_idle() && worker.caller ? worker.in_state.elapsed() : Duration::min();
    };
    Retire(*std::ranges::max_element(workers_, {}, idle_time));
  }

  // False if the job's call has ended.
  bool Assign(std::shared_ptr<PooledJob> job, Worker& worker) {
    const std::shared_ptr<JobSpace> space = job->space();
    if (!space) return false;
    const int assignments = job->NoteAssigned();
    if (assignments == 1) metrics_.CountQueueWait(job->time_in_queue());
    Assignment assignment = job->assignment();
    assignment.set_seat(worker.seat);
    worker.link->Send(assignment, space->files());
    queue_.NoteStart(job->caller());
    worker.job = std::move(job);
    worker.may_pass_job_on = assignments < kMaxAssignments;
    worker.since_cancelled.reset();
    worker.in_state = {};
    return true;
  }

  void SendAwayQueue(const Error& error) {
    for (const auto& job : JobQueue::Jobs(queue_.InOrder())) {
      queue_.Remove(job);
      job->Post(FailureReply(error));
    }
  }

  const Limits& limits_;
  WorkerProcesses& processes_;
  Metrics& metrics_;
  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{context_.get_executor()};
  asio::steady_timer watch_timer_{context_};
  bool is_watching_ = false;
  std::list<Worker> workers_;
  JobQueue queue_;
  std::promise<Result<v1::GetCapabilitiesResponse>> description_;
  bool is_described_ = false;
  bool has_started_ = false;
  bool is_draining_ = false;
  int spawns_due_ = 0;
  int mishaps_ = 0;        // Since a job last ended by itself.
  int failed_starts_ = 0;  // In a row.
  mutable std::mutex state_mutex_;
  PoolState state_;
  std::thread thread_;
};

WorkerPool::WorkerPool(const Limits& limits, WorkerProcesses& processes, Metrics& metrics)
    : loop_(std::make_unique<Loop>(limits, processes, metrics)) {}

WorkerPool::~WorkerPool() = default;

Result<v1::GetCapabilitiesResponse> WorkerPool::Start() { return loop_->Start(); }

void WorkerPool::Submit(std::shared_ptr<PooledJob> job) {
  loop_->Post([job = std::move(job)](Loop& loop) { loop.Enqueue(job); });
}

void WorkerPool::Cancel(std::shared_ptr<PooledJob> job) {
  loop_->Post([job = std::move(job)](Loop& loop) { loop.Cancel(job); });
}

void WorkerPool::Refresh() {
  loop_->Post([](Loop& loop) { loop.Refresh(); });
}

void WorkerPool::Drain() {
  loop_->Post([](Loop& loop) { loop.Drain(); });
}

void WorkerPool::Abandon() {
  loop_->Post([](Loop& loop) { loop.Abandon(); });
}

PoolState WorkerPool::state() const { return loop_->state(); }

}  // namespace whittle::server
