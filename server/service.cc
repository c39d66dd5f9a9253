#include "server/service.h"

#include <fmt/format.h>

#include <random>
#include <thread>

#include "core/base/text.h"
#include "proto/status.h"
#include "server/log.h"
#include "server/reactors.h"
#include "whittle/v1/service.grpc.pb.h"

namespace whittle::server {
namespace {

std::string NewJobId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

// An exception that left a call's thread would end the server.
template <class Action>
Result<> Guarded(const Action& action) {
  try {
    return action();
  } catch (const std::exception& error) {
    return Fail(Reason::kInvariantBroken, "the server failed: " + Printable(error.what()) + "; please report it");
  }
}

class Service final : public v1::OptimizerService::CallbackService {
 public:
  Service(const Facilities& facilities, Admission& admission, v1::GetCapabilitiesResponse capabilities)
      : facilities_(facilities), admission_(admission), capabilities_(std::move(capabilities)) {}

  grpc::ServerWriteReactor<v1::OptimizeResponse>* Optimize(grpc::CallbackServerContext* /*context*/,
                                                           const v1::OptimizeRequest* request) override {
    return Launch<InlineReactor>("Optimize", [this, request](const std::string& job_id, Caller& caller) {
      return ServeInline(facilities_, job_id, *request, caller);
    });
  }

  grpc::ServerBidiReactor<v1::OptimizeStreamRequest, v1::OptimizeStreamResponse>* OptimizeStream(
      grpc::CallbackServerContext* /*context*/) override {
    return Launch<StreamReactor>("OptimizeStream", [this](const std::string& job_id, Caller& caller) {
      return ServeStream(facilities_, job_id, caller);
    });
  }

  grpc::ServerUnaryReactor* GetCapabilities(grpc::CallbackServerContext* context,
                                            const v1::GetCapabilitiesRequest* /*request*/,
                                            v1::GetCapabilitiesResponse* response) override {
    *response = capabilities_;
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

 private:
  template <class Reactor, class Serve>
  Reactor* Launch(std::string_view method, Serve serve) {
    auto* reactor = new Reactor;
    const std::string job_id = NewJobId();
    const auto finish = [this, reactor, method, job_id, stopwatch = Stopwatch()](const Result<>& outcome) {
      reactor->Finish(Conclude(method, job_id, outcome, stopwatch.elapsed()));
    };
    const Result<> launched = Guarded([&]() -> Result<> {
      Admission::Ticket ticket = WHITTLE_TRY(admission_.Admit());
      std::thread([reactor, job_id, serve, finish, ticket = std::move(ticket)]() mutable {
        const Result<> outcome = Guarded([&] { return serve(job_id, *reactor); });
        // Before the caller hears of the end, or its next call could find the place still taken.
        ticket.reset();
        finish(outcome);
      }).detach();
      return {};
    });
    if (!launched) finish(launched);
    return reactor;
  }

  grpc::Status Conclude(std::string_view method, const std::string& job_id, const Result<>& outcome,
                        Duration duration) const {
    const grpc::Status status = outcome ? grpc::Status::OK : ToStatus(outcome.error());
    facilities_.metrics.CountCall(method, outcome, duration);
    Log(fmt::format("job {}, {}, {:.3f} s: {}", job_id, method, std::chrono::duration<double>(duration).count(),
                    outcome ? "OK" : status.error_message()));
    return status;
  }

  const Facilities& facilities_;
  Admission& admission_;
  v1::GetCapabilitiesResponse capabilities_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeService(const Facilities& facilities, Admission& admission,
                                           v1::GetCapabilitiesResponse capabilities) {
  return std::make_unique<Service>(facilities, admission, std::move(capabilities));
}

}  // namespace whittle::server
