#include "server/service.h"

#include <absl/status/status.h>
#include <absl/strings/strip.h>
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
    caller_key_ = identity.key;
    ticket_ = WHITTLE_TRY(facilities_.admission.Admit(record_.caller()));
    return {};
  }

  void Serve(decltype(ServeStream) serve) {
    End(Guarded([&] {
      return serve(facilities_, {.key = caller_key_, .stream = *stream_, .ticket = *ticket_, .record = record_});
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
    Log(record_);
  }

  const Facilities& facilities_;
  grpc::CallbackServerContext& context_;
  Stream* stream_;
  std::unique_ptr<Admission::Ticket> ticket_;
  std::string caller_key_;
  CallRecord record_;
  Stopwatch stopwatch_;
};

}  // namespace

void Service::RegisterWith(grpc::ServerBuilder& builder) {
  builder.RegisterService(this);
  builder.RegisterCallbackGenericService(this);
}

grpc::ServerGenericBidiReactor* Service::CreateReactor(grpc::GenericCallbackServerContext* context) {
  std::string_view method = context->method();
  const bool is_ours = absl::ConsumePrefix(&method, fmt::format("/{}/", v1::OptimizerService::service_full_name()));
  if (!is_ours || (method != kInlineMethod && method != kStreamMethod))
    return CallbackGenericService::CreateReactor(context);

  const auto exchange = std::make_shared<Exchange>(facilities_, *context, method);
  const auto serve = method == kInlineMethod ? ServeInline : ServeStream;
  const Result<> launched = Guarded([&]() -> Result<> {
    WHITTLE_TRY(exchange->Admit(gate_));
    std::thread([exchange, serve] { exchange->Serve(serve); }).detach();
    return {};
  });
  if (!launched) exchange->End(launched);
  return exchange->stream();
}

grpc::ServerUnaryReactor* Service::GetCapabilities(grpc::CallbackServerContext* context,
                                                   const grpc::ByteBuffer* /*request*/, grpc::ByteBuffer* response) {
  const Result<Identity> caller = gate_.Identify(*context);
  if (caller) *response = grpc::ByteBuffer(&capabilities_, 1);
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  reactor->Finish(caller ? grpc::Status::OK : ToStatus(caller.error()));
  return reactor;
}

}  // namespace whittle::server
