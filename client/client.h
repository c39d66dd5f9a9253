// Whittle's C++ client: optimizes a model file, in this process or through a server, with the same result.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "core/base/error.h"
#include "whittle/v1/service.pb.h"

namespace grpc {
class Channel;
}

namespace whittle::client {

enum class Direction : uint8_t { kUpload, kDownload };

// The result is written beside `output` and renamed when it is complete, so a failure leaves nothing.
// No file of the input is ever overwritten.
struct Request {
  std::filesystem::path input;
  std::filesystem::path output;
  v1::Options options;  // The data file's name defaults to the output's, with ".data" added.
  // A server always returns digests. A local run reads every file once more for them.
  bool wants_digests = false;

  // Hears of progress, pass statistics and warnings as they happen. Both are optional.
  std::function<void(const v1::Event& event)> on_event;
  std::function<void(Direction direction, int64_t done_bytes, int64_t total_bytes)> on_transfer;
};

Result<v1::Summary> OptimizeLocally(const Request& request);

// A connection to a server. Safe on any thread.
class Client {
 public:
  // As in "localhost:50051".
  explicit Client(std::string address);

  // Streams the model and its external data, in bounded memory.
  Result<v1::Summary> Optimize(const Request& request) const;
  Result<v1::GetCapabilitiesResponse> GetCapabilities() const;

 private:
  std::string address_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace whittle::client
