#include "server/worker_pool.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <thread>

#include "server/log.h"
#include "server/worker_process.h"

namespace whittle::server {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using std::chrono::milliseconds;
using Socket = asio::local::stream_protocol::socket;

constexpr milliseconds kFirstPause{100};
constexpr milliseconds kLongestPause{5000};

struct Worker {
  Socket socket;
  pid_t process = 0;  // Zero once it is reaped.
  bool is_ready = false;
  std::shared_ptr<PooledJob> job;
  bool has_begun_job = false;
  FrameLength incoming_length = 0;
  std::string incoming;
};

}  // namespace

// All of the pool's state, which only its own thread touches.
class WorkerPool::Loop {
 public:
  Loop(int size, Metrics& metrics) : size_(size), metrics_(metrics), thread_([this] { context_.run(); }) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  ~Loop() {
    context_.stop();
    thread_.join();
    for (const auto& worker : workers_) Reap(worker->process);
  }

  template <class Action>
  void Post(Action action) {
    asio::post(context_, [this, action = std::move(action)] {
      action();
      Dispatch();
    });
  }

  Result<v1::GetCapabilitiesResponse> Start() {
    auto first_reply = first_reply_.get_future();
    for (int i = 0; i < size_; ++i) Post([this] { Spawn(); });
    return first_reply.get();
  }

  void Enqueue(std::shared_ptr<PooledJob> job) { queue_.push_back(std::move(job)); }

  void Cancel(const std::shared_ptr<PooledJob>& job) {
    const auto running = std::ranges::find(workers_, job, &Worker::job);
    const bool is_running = running != workers_.end();
    if (is_running) {
      (*running)->job = nullptr;
      // A copy, since the list is about to lose this entry.
      Replace(std::shared_ptr(*running));
    }
    if (is_running || std::erase(queue_, job) > 0)
      job->Post(FailureReply({Reason::kCancelled, "the call was cancelled"}));
  }

 private:
  void Spawn() {
    const Result<WorkerProcess> process = SpawnWorker();
    if (!process) {
      FailToStart(process.error());
      return;
    }
    Listen(workers_.emplace_back(
        std::make_shared<Worker>(Socket(context_, asio::local::stream_protocol(), process->socket), process->id)));
  }

  // Pauses for longer each time, so that a worker which cannot start does not spin.
  void FailToStart(const Error& error) {
    if (!std::exchange(has_replied_, true)) {
      first_reply_.set_value(std::unexpected(error));
      return;
    }
    Log(error.message);
    auto timer = std::make_shared<asio::steady_timer>(context_, pause_);
    timer->async_wait([this, timer](error_code /*never cancelled*/) { Spawn(); });
    pause_ = std::min(2 * pause_, kLongestPause);
  }

  void Listen(const std::shared_ptr<Worker>& worker) {
    const auto on_body = [this, worker](error_code error, size_t /*bytes*/) {
      Reply reply;
      if (error || worker->process == 0 || !reply.ParseFromString(worker->incoming)) {
        Replace(worker);
        return;
      }
      Handle(*worker, std::move(reply));
      Listen(worker);
    };
    const auto on_length = [this, worker, on_body](error_code error, size_t /*bytes*/) {
      if (error || worker->incoming_length > kLongestFrame) {
        Replace(worker);
        return;
      }
      worker->incoming.resize(worker->incoming_length);
      asio::async_read(worker->socket, asio::buffer(worker->incoming), on_body);
    };
    asio::async_read(worker->socket, asio::buffer(&worker->incoming_length, sizeof(FrameLength)), on_length);
  }

  void Handle(Worker& worker, Reply reply) {
    if (reply.has_ready()) {
      worker.is_ready = true;
      pause_ = kFirstPause;
      if (!std::exchange(has_replied_, true)) first_reply_.set_value(reply.ready());
    } else if (const std::shared_ptr<PooledJob> job = worker.job) {
      worker.has_begun_job = true;
      if (EndsJob(reply)) worker.job = nullptr;
      job->Post(std::move(reply));
    }
    Dispatch();
  }

  void Replace(const std::shared_ptr<Worker>& worker) {
    if (worker->process == 0) return;
    const std::string ending = Reap(std::exchange(worker->process, 0));
    std::erase(workers_, worker);
    worker->socket.close();
    metrics_.CountWorkerRestart();
    if (worker->job && worker->has_begun_job) {
      worker->job->Post(FailureReply(
          {Reason::kWorkerCrashed, fmt::format("the worker died on this model ({}); check the server's memory, and "
                                               "if it happens again, please report the model",
                                               ending)}));
    } else if (worker->job) {
      // The worker died idle, just before we noticed. That is not this job's doing.
      queue_.push_front(worker->job);
    }
    if (worker->is_ready) {
      Spawn();
    } else {
      FailToStart(
          {Reason::kWorkerCrashed, fmt::format("a worker died as it started ({}); check the OpenCL drivers", ending)});
    }
    Dispatch();
  }

  void Dispatch() {
    size_t busy = 0;
    size_t ready = 0;
    for (const auto& worker : workers_) {
      if (worker->is_ready && !worker->job && !queue_.empty()) Assign(worker);
      busy += worker->job ? 1 : 0;
      ready += worker->is_ready ? 1 : 0;
    }
    metrics_.SetLoad(queue_.size(), busy, ready);
  }

  // A failed write shows up as a failed read too, and is handled there.
  void Assign(const std::shared_ptr<Worker>& worker) {
    worker->job = std::move(queue_.front());
    queue_.pop_front();
    worker->has_begun_job = false;
    auto frame = std::make_shared<std::string>(Frame(worker->job->assignment()));
    asio::async_write(worker->socket, asio::buffer(*frame), [worker, frame](error_code /*error*/, size_t /*bytes*/) {});
  }

  int size_;
  Metrics& metrics_;
  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{context_.get_executor()};
  std::vector<std::shared_ptr<Worker>> workers_;
  std::deque<std::shared_ptr<PooledJob>> queue_;
  std::promise<Result<v1::GetCapabilitiesResponse>> first_reply_;
  bool has_replied_ = false;
  milliseconds pause_ = kFirstPause;
  std::thread thread_;
};

void PooledJob::Post(Reply reply) {
  const std::scoped_lock lock(mutex_);
  replies_.push_back(std::move(reply));
  posted_.notify_one();
}

std::optional<Reply> PooledJob::Take(milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (!posted_.wait_for(lock, patience, [&] { return !replies_.empty(); })) return std::nullopt;
  Reply reply = std::move(replies_.front());
  replies_.pop_front();
  return reply;
}

WorkerPool::WorkerPool(int size, Metrics& metrics) : loop_(std::make_unique<Loop>(size, metrics)) {}

WorkerPool::~WorkerPool() = default;

Result<v1::GetCapabilitiesResponse> WorkerPool::Start() { return loop_->Start(); }

std::shared_ptr<PooledJob> WorkerPool::Submit(Assignment assignment) {
  auto job = std::make_shared<PooledJob>(std::move(assignment));
  loop_->Post([loop = loop_.get(), job] { loop->Enqueue(job); });
  return job;
}

void WorkerPool::Cancel(std::shared_ptr<PooledJob> job) {
  loop_->Post([loop = loop_.get(), job = std::move(job)] { loop->Cancel(job); });
}

}  // namespace whittle::server
