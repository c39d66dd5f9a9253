// Calls on the wire, for what the client would never send.
#pragma once

#include <grpcpp/client_context.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "tests/service/fixtures.h"
#include "whittle/v1/service.grpc.pb.h"

namespace whittle::test {

using Message = v1::OptimizeStreamRequest;
using Stub = v1::OptimizerService::Stub;

// On a connection of its own, whose window is small, so that a caller who stops reading is soon felt.
std::shared_ptr<Stub> Connect(const std::string& address);

// A start, the chunks and an end.
std::vector<Message> UploadOf(std::string_view model);
inline std::vector<Message> UploadOf(const onnx::ModelProto& model) { return UploadOf(model.SerializeAsString()); }
// A start alone, for a file of this size.
std::vector<Message> StartOf(int64_t size_bytes);

struct CallOptions {
  bool stays_open = false;  // After the messages, as if more were to come.
  std::map<std::string, std::string> headers;
  std::optional<std::chrono::milliseconds> timeout;
};

// An OptimizeStream call, driven message by message.
class Call {
 public:
  Call(std::shared_ptr<Stub> stub, const std::vector<Message>& messages, const CallOptions& options = {});
  Call(const Server& server, const std::vector<Message>& messages, const CallOptions& options = {})
      : Call(Connect(server.address()), messages, options) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  bool Write(const Message& message) { return stream_->Write(message); }
  // False if the call ends first.
  bool ReadUntil(v1::Event::KindCase kind);
  grpc::Status Finish();
  void Cancel() { context_.TryCancel(); }

  const grpc::ClientContext& context() const { return context_; }
  const std::vector<v1::Event>& events() const { return events_; }
  // The chunks so far, joined.
  std::string result() const;

 private:
  grpc::ClientContext context_;
  std::shared_ptr<Stub> stub_;
  std::unique_ptr<grpc::ClientReaderWriter<Message, v1::OptimizeStreamResponse>> stream_;
  std::vector<v1::Event> events_;
  bool has_finished_ = false;
};

// An Optimize call.
grpc::Status CallInline(Stub& stub, const std::string& model, std::string* result = nullptr,
                        const std::string& token = "");

// `words` are part of the message, such as a limit's flag.
void ExpectError(const grpc::Status& status, grpc::StatusCode code, Reason reason, const std::string& words = "");

}  // namespace whittle::test
