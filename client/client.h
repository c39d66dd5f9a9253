// Whittle's C++ client: optimizes a model file, in this process or through a server, with the same result.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/base/error.h"
#include "whittle/v1/service.pb.h"

namespace whittle::client {

enum class Direction : uint8_t { kUpload, kDownload };

class Publisher;

// At every instant `output` is the old model or the new one, whole, and a failure leaves nothing. No file of the input
// is replaced unless that is asked for, and no data file that another model may need. A dry run needs no output.
// With variants, `output` is a folder, which is made if need be. They are named after the input, as in "model_q4.onnx".
// The summary has one for each, and a variant that failed is an error only if all did.
struct Request {
  std::filesystem::path input;
  std::filesystem::path output;
  v1::Options
      options;  // The data file's name defaults to the output's, with ".data" added, and a number if that is taken.
  // A server returns digests in any case. A local run reads every file once more for them.
  bool wants_digests = false;

  std::string request_id;        // For the server's log.
  std::filesystem::path sample;  // An .npz file with inputs for verification. Optional.
  // The result may replace files of the input.
  bool is_in_place = false;

  // These are optional. The first hears of progress, pass statistics, warnings and a rejection as they happen.
  std::function<void(const v1::Event& event)> on_event;
  std::function<void(Direction direction, int64_t done_bytes, int64_t total_bytes)> on_transfer;
  std::function<void(const Error& error, std::chrono::milliseconds pause)> on_retry;

  // For Whittle's own use: what the requests of one run share. Without it, a request is a run by itself.
  std::shared_ptr<Publisher> publisher;

  // A server then leaves out the result's digests too, which saves it a pass over the weights.
  bool may_omit_digests = false;

  // A request to stop, from any thread, ends the call with CANCELLED and leaves the output as it was.
  std::stop_token stop_token;
};

Result<v1::Summary> OptimizeLocally(const Request& request);

struct ConnectionOptions {
  // TLS is used if any of these is given. Without authorities, the system's are trusted. The files are PEM.
  bool uses_tls = false;
  std::filesystem::path tls_authorities;
  std::filesystem::path tls_certificate;
  std::filesystem::path tls_key;

  std::string token;
  // A W3C traceparent, which makes each call a part of that trace. Optional.
  std::string trace_parent;
  // For all the tries of one call together.
  std::optional<std::chrono::milliseconds> timeout;
  // Only UNAVAILABLE is tried again. The default is 8, but 3 if nothing has ever answered at the address.
  std::optional<int> retries;
};

class Connection;

// A connection to a server. Safe on any thread.
class Client {
 public:
  // As in "localhost:50051".
  explicit Client(std::string address, ConnectionOptions options = {});

  // Streams the model and its external data, in bounded memory.
  Result<v1::Summary> Optimize(const Request& request) const;
  Result<v1::GetCapabilitiesResponse> GetCapabilities() const;

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace whittle::client
