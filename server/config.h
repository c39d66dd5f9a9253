#pragma once

#include <cstdint>
#include <string>

#include "whittle/v1/options.pb.h"

namespace whittle::server {

// gRPC buffers an inline model whole.
inline constexpr int64_t kMostInlineBytes = int64_t{256} << 20;
inline constexpr int kMostFiles = 16384;

struct Config {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";  // Empty for none.
  bool allow_unauthenticated = false;
  int workers = 2;
  int queue_length = 64;
  v1::Device device = v1::DEVICE_AUTO;
  std::string spool_dir = "/var/tmp";
};

}  // namespace whittle::server
