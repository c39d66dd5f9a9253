#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <thread>

#include "core/base/cancellation.h"
#include "core/base/text.h"

namespace whittle::cli {

// Carries out --timeout for a job in this process. A server is told the deadline instead.
class Deadline {
 public:
  // A driver or a disk can hold a job for any time, so `abandon` is called if it has not ended soon after. That must
  // end the process.
  Deadline(std::optional<std::chrono::milliseconds> timeout, void (*abandon)(const Error& error)) : timeout_(timeout) {
    if (!timeout) return;
    timer_ = std::jthread([this, abandon, wait = *timeout](const std::stop_token& is_done) {
      constexpr std::chrono::seconds kGrace(3);
      if (!SleepFor(wait, is_done)) return;
      expiry_.request_stop();
      if (SleepFor(kGrace, is_done)) abandon(Explain({.reason = Reason::kCancelled}));
    });
  }

  std::stop_token stop_token() const { return expiry_.get_token(); }

  // Gives a cancellation its cause.
  Error Explain(Error error) const {
    if (error.reason != Reason::kCancelled || !timeout_) return error;
    return {Reason::kDeadlineExceeded, "the job ran past " + FormatDuration(*timeout_) + "; give a longer --timeout"};
  }

 private:
  std::optional<std::chrono::milliseconds> timeout_;
  std::stop_source expiry_;
  std::jthread timer_;
};

}  // namespace whittle::cli
