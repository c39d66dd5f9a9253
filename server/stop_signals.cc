#include "server/stop_signals.h"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace whittle::server {
namespace {

using namespace std::chrono_literals;

// For all that follows the drain.
constexpr auto kGrace = 10s;

}  // namespace

struct StopSignals::State {
  [[noreturn]] void Watch(Milliseconds drain_time) {
    int number = 0;
    sigwait(&signals, &number);
    Clock::time_point deadline = Clock::now() + drain_time + kGrace;
    Tell();
    while (Clock::now() < deadline) {
      constexpr timespec kStep{.tv_sec = 1};
      if (sigtimedwait(&signals, nullptr, &kStep) <= 0) continue;
      deadline = std::min(deadline, Clock::now() + kGrace);
      Tell();
    }
    std::_Exit(EXIT_FAILURE);
  }

  void Tell() {
    const std::scoped_lock lock(mutex);
    if (!is_serving) std::_Exit(EXIT_SUCCESS);
    ++untold;
    came.notify_all();
  }

  sigset_t signals{};
  std::mutex mutex;
  std::condition_variable came;
  int untold = 0;
  bool is_serving = false;
};

StopSignals::StopSignals(Milliseconds drain_time) : state_(std::make_shared<State>()) {
  sigemptyset(&state_->signals);
  sigaddset(&state_->signals, SIGTERM);
  sigaddset(&state_->signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &state_->signals, nullptr);
  std::thread([state = state_, drain_time] { state->Watch(drain_time); }).detach();
}

void StopSignals::NoteServing() {
  const std::scoped_lock lock(state_->mutex);
  state_->is_serving = true;
}

bool StopSignals::Wait(Milliseconds patience) {
  std::unique_lock lock(state_->mutex);
  if (!state_->came.wait_for(lock, patience, [&] { return state_->untold > 0; })) return false;
  --state_->untold;
  return true;
}

}  // namespace whittle::server
