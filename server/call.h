// The course of one call, written as plain blocking code for a thread of its own.
#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "server/config.h"
#include "server/metrics.h"
#include "server/worker_pool.h"
#include "whittle/v1/service.pb.h"

namespace whittle::server {

// The caller's end of a call.
class Caller {
 public:
  Caller() = default;
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  virtual ~Caller() = default;

  // Both wait for gRPC, so a slow caller slows its own call and nothing is buffered. False once it has gone.
  virtual bool Read(v1::OptimizeStreamRequest& /*request*/) { return false; }
  virtual bool Write(v1::Event event) = 0;
  virtual bool has_cancelled() const = 0;
};

// What calls share.
struct Facilities {
  const Config& config;
  WorkerPool& pool;
  Metrics& metrics;
  std::string spool;
};

Result<> ServeInline(const Facilities& facilities, const std::string& job_id, const v1::OptimizeRequest& request,
                     Caller& caller);
Result<> ServeStream(const Facilities& facilities, const std::string& job_id, Caller& caller);

}  // namespace whittle::server
