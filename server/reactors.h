// gRPC's reactions share a few threads and must not block. These reactors let a call's own thread wait for them.
#pragma once

#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "server/call.h"

namespace whittle::server {

// The result of one read or write.
class Completion {
 public:
  void Set(bool ok) {
    const std::scoped_lock lock(mutex_);
    ok_ = ok;
    set_.notify_one();
  }

  bool Wait() {
    std::unique_lock lock(mutex_);
    set_.wait(lock, [&] { return ok_.has_value(); });
    return std::exchange(ok_, std::nullopt).value_or(false);
  }

 private:
  std::mutex mutex_;
  std::condition_variable set_;
  std::optional<bool> ok_;
};

// Deletes itself some time after Finish, which must be its owner's last use of it.
template <class Reactor, class Response>
class WritingReactor : public Reactor, public Caller {
 public:
  bool Write(v1::Event event) override {
    Response response;
    *response.mutable_event() = std::move(event);
    this->StartWrite(&response);
    return written_.Wait();
  }

  bool has_cancelled() const override { return has_cancelled_; }

  void OnWriteDone(bool ok) override { written_.Set(ok); }
  void OnCancel() override { has_cancelled_ = true; }
  void OnDone() override { delete this; }

 private:
  Completion written_;
  std::atomic<bool> has_cancelled_ = false;
};

using InlineReactor = WritingReactor<grpc::ServerWriteReactor<v1::OptimizeResponse>, v1::OptimizeResponse>;

class StreamReactor final
    : public WritingReactor<grpc::ServerBidiReactor<v1::OptimizeStreamRequest, v1::OptimizeStreamResponse>,
                            v1::OptimizeStreamResponse> {
 public:
  bool Read(v1::OptimizeStreamRequest& request) override {
    StartRead(&request);
    return read_.Wait();
  }

  void OnReadDone(bool ok) override { read_.Set(ok); }

 private:
  Completion read_;
};

}  // namespace whittle::server
