#include "server/service.h"

#include <absl/status/status.h>
#include <fmt/format.h>

#include <random>
#include <thread>

#include "core/base/text.h"
#include "rpc/credentials.h"
#include "rpc/durations.h"
#include "rpc/status.h"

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

// An optimizing call, from its headers to its status.
class Exchange {
 public:
  Exchange(const Facilities& facilities, grpc::CallbackServerContext& context, std::string_view method)
      : facilities_(facilities), context_(context), stream_(new Stream(context)) {
    record_.set_job_id(NewJobId());
    record_.set_request_id(Printable(HeaderOf(context, kRequestIdHeader)));
    record_.set_caller(AddressOf(context));
    record_.set_method(method);
  }

  Stream* stream() const { return stream_; }

  Result<> Admit(const Gate& gate) {
    const Identity identity = WHITTLE_TRY(gate.Identify(context_));
    record_.set_caller(identity.name);
    visit_.emplace(facilities_.connections, PeerOf(context_), Connections::Call::kJob);
    // Only now, so that no stranger can add to a trace.
    trace_ =
        facilities_.tracer.Begin(HeaderOf(context_, kTraceParentHeader), HeaderOf(context_, "tracestate"), record_);
    tenant_ = std::make_shared<Tenant>(identity.key);
    on_eviction_.emplace(tenant_->eviction(), [this] { stream_->Interrupt(tenant_->cause()); });
    ticket_ = WHITTLE_TRY(facilities_.admission.Admit(tenant_));
    return {};
  }

  void Serve(decltype(ServeStream) serve) {
    End(Guarded([&] {
      WHITTLE_CHECK(visit_.has_value());
      return serve(facilities_, {.tenant = tenant_,
                                 .stream = *stream_,
                                 .visit = *visit_,
                                 .trace = *trace_,
                                 .ticket = *ticket_,
                                 .record = record_});
    }));
  }

  void End(const Result<>& outcome) {
    // How long a caller that has stopped reading can still learn why its call ended.
    constexpr std::chrono::seconds kLastChance{10};
    const grpc::Status status = outcome ? grpc::Status::OK : ToStatus(outcome.error());
    Record(outcome, status.error_code());
    stream_->Settle(kLastChance);
    // For callers that leave retrying to gRPC.
    if (const auto delay = RetryDelayOf(status))
      context_.AddTrailingMetadata("grpc-retry-pushback-ms", fmt::to_string(delay->count()));
    // Before the caller hears of the end, or its next call could find the place still taken.
    ticket_.reset();
    // Neither the stream nor the server outlives the call's end by long.
    on_eviction_.reset();
    visit_.reset();
    trace_.reset();
    stream_->Finish(status);
  }

 private:
  void Record(const Result<>& outcome, grpc::StatusCode code) {
    constexpr size_t kMaxMessageLength = 2000;
    record_.set_code(absl::StatusCodeToString(static_cast<absl::StatusCode>(code)));
    record_.set_reason(outcome ? "OK" : NameOf(outcome.error().reason));
    if (!outcome) record_.set_message(Printable(outcome.error().message, kMaxMessageLength));
    record_.set_seconds(SecondsOf(stopwatch_.elapsed()));
    facilities_.metrics.CountCall(record_);
    trace_->End(record_);
    Log(record_);
  }

  const Facilities& facilities_;
  grpc::CallbackServerContext& context_;
  Stream* stream_;
  std::unique_ptr<Admission::Ticket> ticket_;
  std::shared_ptr<Tenant> tenant_;
  std::optional<std::stop_callback<std::function<void()>>> on_eviction_;
  std::optional<Connections::Visit> visit_;
  std::unique_ptr<Trace> trace_ = std::make_unique<Trace>();
  CallRecord record_;
  Stopwatch stopwatch_;
};

}  // namespace

Service::Service(const Facilities& facilities, const Gate& gate, const v1::GetCapabilitiesResponse& capabilities)
    : facilities_(facilities), gate_(gate), capabilities_(BufferOf(capabilities)) {
  Add("/whittle.v1.OptimizerService/Optimize", [this](auto* context) { return Optimize(*context, kInlineMethod); });
  Add("/whittle.v1.OptimizerService/OptimizeStream",
      [this](auto* context) { return Optimize(*context, kStreamMethod); });
  Add("/whittle.v1.OptimizerService/GetCapabilities", [this](auto* context) { return GetCapabilities(*context); });
}

Reactor* Service::Optimize(grpc::CallbackServerContext& context, std::string_view method) const {
  const auto exchange = std::make_shared<Exchange>(facilities_, context, method);
  const auto serve = method == kInlineMethod ? ServeInline : ServeStream;
  const Result<> launched = Guarded([&]() -> Result<> {
    WHITTLE_TRY(exchange->Admit(gate_));
    std::thread([exchange, serve] { exchange->Serve(serve); }).detach();
    return {};
  });
  if (!launched) exchange->End(launched);
  return exchange->stream();
}

Reactor* Service::GetCapabilities(grpc::CallbackServerContext& context) const {
  if (const Result<Identity> caller = gate_.Identify(context); !caller)
    return new RefusedCall(ToStatus(caller.error()));
  auto visit =
      std::make_unique<Connections::Visit>(facilities_.connections, PeerOf(context), Connections::Call::kOfCaller);
  return new UnaryReactor(
      [this, visit = std::move(visit)](const grpc::ByteBuffer& /*request*/) { return capabilities_; });
}

}  // namespace whittle::server
