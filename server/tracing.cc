#include "server/tracing.h"

#include <opentelemetry/exporters/otlp/otlp_grpc_exporter_factory.h>
#include <opentelemetry/exporters/otlp/otlp_http_exporter_factory.h>
#include <opentelemetry/exporters/otlp/otlp_http_exporter_options.h>
#include <opentelemetry/sdk/common/global_log_handler.h>
#include <opentelemetry/sdk/trace/batch_span_processor_factory.h>
#include <opentelemetry/sdk/trace/batch_span_processor_options.h>
#include <opentelemetry/sdk/trace/samplers/always_on_factory.h>
#include <opentelemetry/sdk/trace/samplers/parent_factory.h>
#include <opentelemetry/sdk/trace/tracer_provider_factory.h>
#include <opentelemetry/trace/propagation/http_trace_context.h>

#include <array>
#include <atomic>
#include <future>
#include <thread>

#include "core/base/environment.h"
#include "core/base/text.h"

namespace whittle::server {
namespace {

namespace otel = opentelemetry;
namespace otlp = otel::exporter::otlp;
namespace sdk = otel::sdk::trace;
using namespace std::chrono_literals;

// That for traces alone comes before that for all signals.
std::string Setting(const std::string& name) {
  const std::string own = EnvironmentVariable("OTEL_EXPORTER_OTLP_TRACES_" + name);
  return own.empty() ? EnvironmentVariable("OTEL_EXPORTER_OTLP_" + name) : own;
}

Result<std::unique_ptr<sdk::SpanExporter>> MakeExporter() {
  const std::string protocol = Setting("PROTOCOL");
  if (protocol == "grpc") return otlp::OtlpGrpcExporterFactory::Create();
  if (protocol.empty() || protocol == "http/protobuf" || protocol == "http/json")
    return otlp::OtlpHttpExporterFactory::Create();
  return Fail(Reason::kOptionInvalid,
              "OTEL_EXPORTER_OTLP_PROTOCOL is " + Quoted(protocol) + "; give grpc, http/protobuf or http/json");
}

// The library's own handler could block on standard error, and its messages may quote the collector's headers.
class ExportComplaints final : public otel::sdk::common::internal_log::LogHandler {
 public:
  void Handle(otel::sdk::common::internal_log::LogLevel /*level*/, const char* /*file*/, int /*line*/,
              const char* /*message*/, const otel::sdk::common::AttributeMap& /*attributes*/) noexcept override {
    const auto now = std::chrono::steady_clock::now();
    if (now < quiet_until_.load()) return;
    quiet_until_ = now + 5min;
    Log("spans are being lost; check the collector and OTEL_EXPORTER_OTLP_ENDPOINT");
  }

 private:
  std::atomic<std::chrono::steady_clock::time_point> quiet_until_;
};

class Headers final : public otel::context::propagation::TextMapCarrier {
 public:
  Headers(std::string_view trace_parent, std::string_view trace_state)
      : trace_parent_(trace_parent), trace_state_(trace_state) {}

  otel::nostd::string_view Get(otel::nostd::string_view name) const noexcept override {
    const std::string_view value = name == "traceparent" ? trace_parent_ : trace_state_;
    return {value.data(), value.size()};
  }
  void Set(otel::nostd::string_view /*name*/, otel::nostd::string_view /*value*/) noexcept override {}

 private:
  std::string_view trace_parent_;
  std::string_view trace_state_;
};

template <class Id>
std::string HexOf(const Id& id) {
  std::array<char, size_t{2} * Id::kSize> digits{};
  id.ToLowerBase16(digits);
  return {digits.begin(), digits.end()};
}

class ExportedTrace final : public Trace {
 public:
  ExportedTrace(otel::nostd::shared_ptr<otel::trace::Tracer> tracer, const otel::trace::SpanContext& parent,
                const std::string& method)
      : tracer_(std::move(tracer)),
        call_(tracer_->StartSpan("whittle.v1.OptimizerService/" + method,
                                 {.parent = parent, .kind = otel::trace::SpanKind::kServer})) {}

  std::string id() const { return HexOf(call_->GetContext().trace_id()); }

  void AddSpan(const std::string& name, Duration length, const Counts& counts, Duration ago) override {
    const auto end = std::chrono::steady_clock::now() - ago;
    tracer_
        ->StartSpan(name, counts,
                    {.start_system_time = std::chrono::system_clock::now() - ago - length,
                     .start_steady_time = end - length,
                     .parent = call_->GetContext()})
        ->End({.end_steady_time = end});
  }

  void End(const CallRecord& record) override {
    call_->SetAttribute("rpc.system", "grpc");
    call_->SetAttribute("rpc.method", record.method());
    call_->SetAttribute("whittle.job_id", record.job_id());
    call_->SetAttribute("whittle.caller", record.caller());
    call_->SetAttribute("whittle.reason", record.reason());
    if (record.reason() != "OK") call_->SetStatus(otel::trace::StatusCode::kError, record.reason());
    call_->End();
  }

 private:
  otel::nostd::shared_ptr<otel::trace::Tracer> tracer_;
  otel::nostd::shared_ptr<otel::trace::Span> call_;
};

}  // namespace

struct Tracer::Provider {
  std::unique_ptr<sdk::TracerProvider> sdk;
};

Tracer::Tracer() = default;

// The last spans get a moment. The library would wait for a silent collector much longer.
Tracer::~Tracer() {
  if (!provider_) return;
  std::packaged_task<void()> flush([provider = std::move(provider_)] { provider->sdk->Shutdown(2s); });
  const std::future<void> flushed = flush.get_future();
  std::thread(std::move(flush)).detach();
  flushed.wait_for(2s);
}

Result<std::unique_ptr<Tracer>> Tracer::FromEnvironment() {
  std::unique_ptr<Tracer> tracer(new Tracer);
  if (Setting("ENDPOINT").empty() || EnvironmentVariable("OTEL_SDK_DISABLED") == "true" ||
      EnvironmentVariable("OTEL_TRACES_EXPORTER") == "none")
    return tracer;
  using otel::sdk::common::internal_log::GlobalLogHandler, otel::sdk::common::internal_log::LogHandler;
  GlobalLogHandler::SetLogHandler(otel::nostd::shared_ptr<LogHandler>(new ExportComplaints));
  otel::sdk::resource::ResourceAttributes service = {{"service.version", std::string(Version())}};
  if (EnvironmentVariable("OTEL_SERVICE_NAME").empty() &&
      !EnvironmentVariable("OTEL_RESOURCE_ATTRIBUTES").contains("service.name="))
    service.SetAttribute("service.name", "whittled");
  tracer->provider_ = std::make_shared<Provider>(sdk::TracerProviderFactory::Create(
      sdk::BatchSpanProcessorFactory::Create(WHITTLE_TRY(MakeExporter()), {}),
      otel::sdk::resource::Resource::Create(service),
      sdk::ParentBasedSamplerFactory::Create(sdk::AlwaysOnSamplerFactory::Create())));
  return tracer;
}

std::unique_ptr<Trace> Tracer::Begin(std::string_view trace_parent, std::string_view trace_state,
                                     CallRecord& record) const {
  otel::context::Context none;
  const otel::trace::SpanContext parent = otel::trace::GetSpan(otel::trace::propagation::HttpTraceContext().Extract(
                                                                   Headers(trace_parent, trace_state), none))
                                              ->GetContext();
  if (parent.IsValid()) {
    record.set_trace_id(HexOf(parent.trace_id()));
    record.set_parent_span_id(HexOf(parent.span_id()));
  }
  if (!provider_) return std::make_unique<Trace>();
  auto trace = std::make_unique<ExportedTrace>(provider_->sdk->GetTracer("whittle"), parent, record.method());
  record.set_trace_id(trace->id());
  return trace;
}

}  // namespace whittle::server
