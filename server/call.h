// The course of one call, written as plain blocking code for a thread of its own.
#pragma once

#include "core/base/error.h"
#include "server/admission.h"
#include "server/config.h"
#include "server/connections.h"
#include "server/device_monitor.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/quota.h"
#include "server/stream.h"
#include "server/tracing.h"
#include "server/worker_pool.h"

namespace whittle::server {

// What calls share.
struct Facilities {
  const Config& config;
  Admission& admission;
  Quota& inline_memory;
  Quota& spool;
  WorkerPool& pool;
  DeviceMonitor& devices;
  Metrics& metrics;
  const Tracer& tracer;
  Connections& connections;
};

// What one call has to itself.
struct Caller {
  const std::shared_ptr<Tenant>& tenant;
  Stream& stream;
  const Connections::Visit& visit;
  Trace& trace;
  Admission::Ticket& ticket;
  CallRecord& record;  // Filled in as the call goes on.
};

// When these return, the call holds no worker and no disk.
Result<> ServeInline(const Facilities& facilities, const Caller& caller);
Result<> ServeStream(const Facilities& facilities, const Caller& caller);

}  // namespace whittle::server
