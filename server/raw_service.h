#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/impl/server_callback_handlers.h>
#include <grpcpp/impl/service_type.h>

#include <expected>
#include <functional>
#include <memory>
#include <string>

namespace whittle::server {

using Reactor = grpc::ServerGenericBidiReactor;

// A service whose every method is a stream of bytes each way, which on the wire is the same. For a typed method, gRPC
// buffers the whole request before we could look at the caller's token or at the memory that is left. This uses
// the internals that generated code uses, so check it when gRPC is upgraded.
class RawService : public grpc::Service {
 protected:
  // `path` is a literal, as in "/grpc.health.v1.Health/Check".
  void Add(const char* path, std::function<Reactor*(grpc::CallbackServerContext* context)> serve) {
    AddMethod(new grpc::internal::RpcServiceMethod(path, grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodCallback(methods_++,
                       new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(std::move(serve)));
  }

 private:
  int methods_ = 0;
};

inline grpc::ByteBuffer BufferOf(const google::protobuf::MessageLite& message) {
  const grpc::Slice bytes(message.SerializeAsString());
  return {&bytes, 1};
}

// Ends a call and reads nothing of it.
class RefusedCall final : public Reactor {
 public:
  explicit RefusedCall(const grpc::Status& status) { Finish(status); }
  void OnDone() override { delete this; }
};

// Reads one message, and sends one. What `answer` holds lives until the call has ended.
class UnaryReactor final : public Reactor {
 public:
  using Answer = std::expected<grpc::ByteBuffer, grpc::Status>;

  explicit UnaryReactor(std::move_only_function<Answer(grpc::ByteBuffer& request)> answer)
      : answer_(std::move(answer)) {
    StartRead(&bytes_);
  }

  void OnReadDone(bool ok) override {
    const Answer answer =
        ok ? answer_(bytes_) : std::unexpected(grpc::Status(grpc::INVALID_ARGUMENT, "the call has no request"));
    if (!answer) return Finish(answer.error());
    bytes_ = *answer;
    StartWriteAndFinish(&bytes_, {}, grpc::Status::OK);
  }

  void OnDone() override { delete this; }

 private:
  std::move_only_function<Answer(grpc::ByteBuffer& request)> answer_;
  grpc::ByteBuffer bytes_;
};

}  // namespace whittle::server
