#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "server/raw_service.h"
#include "server/strangers.h"

namespace whittle::server {

// grpc.health.v1. gRPC's own would read a request of any size. Safe on any thread.
class Health final : public RawService {
 public:
  // The empty name starts as serving. `strangers` must outlive it.
  explicit Health(Strangers& strangers);

  void Set(const std::string& service, bool is_serving);

 private:
  class Watcher;

  UnaryReactor::Answer Check(grpc::ByteBuffer& request);

  std::mutex mutex_;
  std::map<std::string, bool> is_serving_ = {{"", true}};
  std::set<Watcher*> watchers_;
};

}  // namespace whittle::server
