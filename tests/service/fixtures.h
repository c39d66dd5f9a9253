// The real programs, run as their users run them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/support/models.h"
#include "tests/support/process.h"

namespace whittle::test {

// A whittled on free loopback ports, with one worker unless the flags say otherwise.
class Server {
 public:
  explicit Server(const std::vector<std::string>& flags = {});

  const std::string& address() const { return address_; }
  Process& process() { return *process_; }
  std::string Metrics() const;
  // Waits until /metrics has this line.
  bool Reports(const std::string& line) const;
  // What running jobs keep on disk.
  std::vector<std::string> SpooledFiles() const;

 private:
  TempFolder spool_;
  std::unique_ptr<Process> process_;
  std::string address_;
  std::string metrics_url_;
};

Finished Whittle(std::vector<std::string> arguments);

// Has a node to drop and a low-rank update to merge, into a weight of `width` x `width`.
onnx::ModelProto LayerModel(int64_t width = 64);
// Takes a worker many seconds, nearly all of them in the last pass.
onnx::ModelProto SlowModel();

}  // namespace whittle::test
