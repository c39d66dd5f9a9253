#pragma once

#include <memory>

#include "server/config.h"

namespace whittle::server {

// SIGTERM and SIGINT. They end the process whatever holds it up: at once while it starts, and otherwise soon after the
// time that it has to drain. It must be made before any thread starts, so that all of them leave the signals to it.
class StopSignals {
 public:
  explicit StopSignals(Milliseconds drain_time);

  // From now on there is something to drain.
  void NoteServing();
  // True if one came. Each is told once.
  bool Wait(Milliseconds patience);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace whittle::server
