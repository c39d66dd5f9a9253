// Follows a call across services, with OpenTelemetry.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "core/api/report.h"
#include "core/base/error.h"
#include "server/log.h"

namespace whittle::server {

// The spans of one call. This one records nothing.
class Trace {
 public:
  using Counts = std::map<std::string, int64_t>;

  Trace() = default;
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  virtual ~Trace() = default;

  // A part of the call that took so long, and ended `ago`.
  virtual void AddSpan(const std::string& /*name*/, Duration /*length*/, const Counts& /*counts*/, Duration /*ago*/) {}
  virtual void End(const CallRecord& /*record*/) {}
};

// Exports spans over OTLP if OpenTelemetry's variables name an endpoint. A collector that is slow or away costs spans,
// and holds up no call. Safe on any thread.
class Tracer {
 public:
  static Result<std::unique_ptr<Tracer>> FromEnvironment();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  bool exports() const { return provider_ != nullptr; }

  // Notes the trace in the record, whose method must be set. A malformed W3C traceparent counts as none.
  std::unique_ptr<Trace> Begin(std::string_view trace_parent, std::string_view trace_state, CallRecord& record) const;

 private:
  struct Provider;
  Tracer();

  std::shared_ptr<Provider> provider_;
};

}  // namespace whittle::server
