#pragma once

#include <mutex>

#include "whittle/v1/service.pb.h"

namespace whittle::cli {

// How the Python package follows a job. Each event is a line of JSON, and the job goes on when one byte has come back.
// So a listener that closes the socket instead ends the job before anything is written. Safe on any thread.
class EventSocket {
 public:
  // A negative descriptor means that nobody listens.
  explicit EventSocket(int descriptor) : descriptor_(descriptor) {}

  void Send(const v1::Event& event);

 private:
  int descriptor_;
  std::mutex mutex_;
};

}  // namespace whittle::cli
