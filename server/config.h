#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "whittle/v1/options.pb.h"

namespace whittle::server {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

// A limit that no flag has set, and that will follow the machine.
inline constexpr int kFromMachine = -1;

// An upload past this size may not take the last places in the queue, nor the last of the spool.
inline constexpr int64_t kLargeUploadBytes = int64_t{16} << 20;

// The cgroup whose limit on memory is the lowest.
struct ContainerMemory {
  // By what the kernel cannot take back: the page cache does not count, but files in memory do.
  bool IsNearlyFull() const;

  std::string group;  // Empty if none has a limit.
  int64_t limit_bytes = 0;
};

// The Limits of proto/whittle/v1/service.proto, which documents them.
struct Limits {
  int workers = kFromMachine;
  int queue_length = kFromMachine;
  int jobs_per_caller = kFromMachine;
  int files = 16384;
  int nodes = 5'000'000;
  int nesting = 24;
  int64_t upload_bytes = int64_t{64} << 30;
  int64_t inline_bytes = kFromMachine;
  int64_t inline_total_bytes = kFromMachine;
  int64_t spool_bytes = kFromMachine;
  int64_t job_memory_bytes = kFromMachine;
  Milliseconds job_time = std::chrono::hours(1);
  Milliseconds upload_stall = std::chrono::minutes(2);
  Milliseconds download_stall = std::chrono::minutes(2);
  // Within the 30 s that Kubernetes allows by default.
  Milliseconds drain_time = std::chrono::seconds(25);
  // No flag sets these.
  ContainerMemory container;
  int64_t open_files = 0;
};

// An empty address or path means none.
struct Config {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";
  std::string health_listen;
  bool allow_unauthenticated = false;
  std::string tls_certificate;
  std::string tls_key;
  std::string tls_client_authorities;
  std::string token_file;
  bool requires_verification = false;
  bool has_sandbox = true;
  v1::Device device = v1::DEVICE_AUTO;
  std::string spool_dir = "/var/tmp";
  Limits limits;
};

}  // namespace whittle::server
