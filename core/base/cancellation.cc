#include "core/base/cancellation.h"

#include <condition_variable>
#include <mutex>

namespace whittle {

Result<> SleepFor(std::chrono::milliseconds duration, const std::stop_token& stop_token) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop_token, duration, [] { return false; });
  return CheckNotCancelled(stop_token);
}

}  // namespace whittle
