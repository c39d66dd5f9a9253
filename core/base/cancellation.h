#pragma once

#include <chrono>
#include <stop_token>

#include "core/base/error.h"

namespace whittle {

// Long work calls this between its steps.
inline Result<> CheckNotCancelled(const std::stop_token& stop_token) {
  return stop_token.stop_requested() ? Fail(Reason::kCancelled, "the job was cancelled") : Result<>();
}

// Wakes at once if a stop is requested.
Result<> SleepFor(std::chrono::milliseconds duration, const std::stop_token& stop_token);

}  // namespace whittle
