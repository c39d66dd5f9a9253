#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "server/access.h"
#include "server/connections.h"

namespace whittle::server {

// Health and reflection need no token, and gRPC buffers whatever message they wait for, up to the size of a model. So
// such a call without a token is cancelled once its connection brings more than a small request, and one host has only
// a few at a time. Safe on any thread.
class Strangers {
 public:
  // Watches one call, and must end before its context does.
  class Guard {
   public:
    Guard(Strangers& strangers, grpc::ServerContextBase& context, bool is_known, bool is_limited);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

    // The caller has closed its side, so the call may stay for as long as it likes.
    void NoteRequestEnd();

   private:
    friend class Strangers;

    bool HasOverstayed() const;

    Strangers& strangers_;
    grpc::ServerContextBase& context_;
    std::string host_;
    Connections::Visit visit_;
    Clock::time_point start_ = Clock::now();
    bool may_send_ = true;
  };

  // With no gate, everyone is a stranger. Both must outlive it.
  Strangers(const Gate* gate, Connections& connections);

  // On a server without tokens, every health call is limited.
  std::unique_ptr<Guard> WatchHealth(grpc::ServerContextBase& context);
  // There, reflection is not: grpcurl keeps that call open beside its upload.
  std::unique_ptr<Guard> WatchReflection(grpc::ServerContextBase& context);

  // Calls the last of those, since reflection is gRPC's own service.
  std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> MakeReflectionWatcher();

 private:
  bool IsKnown(const grpc::ServerContextBase& context) const { return gate_ != nullptr && gate_->Identify(context); }
  void LimitCallsOf(const std::string& host, bool may_send, int64_t limit);
  void Cancel(Guard* guard);
  void Poll(const std::stop_token& stop);

  const Gate* gate_;
  Connections& connections_;
  std::mutex mutex_;
  std::condition_variable_any has_sender_;
  std::list<Guard*> guards_;  // The oldest first.
  std::jthread poller_;
};

}  // namespace whittle::server
