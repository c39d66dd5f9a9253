#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "core/base/error.h"
#include "server/config.h"
#include "server/quota.h"

namespace whittle::server {

std::unexpected<Error> Draining();
// For a call that is evicted from the limit of this flag.
Error GaveWay(Reason reason, std::string_view flag);

// Bounds the calls in progress, from the first byte of an upload to the last of the reply. Safe on any thread.
class Admission {
 public:
  // Holds a call's place until it is destroyed.
  class Ticket {
   public:
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    // Large uploads stay long, so they are kept from the last quarter of the places.
    Result<> DeclareSize(int64_t upload_bytes);

   private:
    friend class Admission;
    Ticket(Admission& admission, const std::shared_ptr<Tenant>& tenant);

    Admission& admission_;
    std::string caller_;
    bool is_counted_ = false;
    Quota::Share place_;
    Quota::Share large_place_;
  };

  explicit Admission(const Limits& limits);

  Result<std::unique_ptr<Ticket>> Admit(const std::shared_ptr<Tenant>& tenant);
  int calls() const;

  // Refuses new calls from now on, and tells the holders of `closing`.
  void Close() { closed_.request_stop(); }
  std::stop_token closing() const { return closed_.get_token(); }

 private:
  const Limits& limits_;
  Quota places_;
  Quota large_places_;
  std::stop_source closed_;
  mutable std::mutex mutex_;
  std::map<std::string, int> calls_by_caller_;
};

}  // namespace whittle::server
