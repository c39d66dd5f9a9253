#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "core/base/error.h"

namespace whittle::server {

// Bounds the calls in progress, from the first byte of an upload to the last of the reply.
class Admission {
 public:
  // Holds a place until it is destroyed.
  using Ticket = std::unique_ptr<Admission, void (*)(Admission*)>;

  Admission(int workers, int queue_length) : workers_(workers), queue_length_(queue_length) {}

  Result<Ticket> Admit();
  // Refuses new calls from now on.
  void Close();
  void WaitUntilIdle(std::chrono::seconds patience);

 private:
  static void Release(Admission* admission);

  int workers_;
  int queue_length_;
  std::mutex mutex_;
  std::condition_variable released_;
  int in_progress_ = 0;
  bool is_draining_ = false;
};

}  // namespace whittle::server
