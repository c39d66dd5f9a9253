#pragma once

#include <grpcpp/client_context.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "client/client.h"
#include "whittle/v1/service.grpc.pb.h"

namespace whittle::client {

// The way to a server: its credentials, the deadline of a call, and trying again. Safe on any thread.
class Connection {
 public:
  // Makes one call. An error is the client's own, and a status is the server's.
  using Attempt = std::function<Result<grpc::Status>(v1::OptimizerService::Stub& stub, grpc::ClientContext& context)>;
  using OnRetry = decltype(Request::on_retry);

  Connection(std::string address, ConnectionOptions options)
      : address_(std::move(address)), options_(std::move(options)) {}

  // `default_timeout` holds where the options have none.
  Result<> Call(const Attempt& attempt, const OnRetry& on_retry, const std::stop_token& stop_token,
                std::optional<std::chrono::milliseconds> default_timeout = {});

 private:
  Result<std::shared_ptr<grpc::Channel>> Channel();
  // The next call connects anew, which lets a balancer send it to another replica.
  void Drop(const std::shared_ptr<grpc::Channel>& channel);

  std::string address_;
  ConnectionOptions options_;
  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace whittle::client
