#include "server/admission.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace whittle::server {

std::unexpected<Error> Draining() { return Fail(Reason::kDraining, "the server is shutting down; try again"); }

Error GaveWay(Reason reason, std::string_view flag) {
  return {reason, fmt::format("your calls hold more than their share of the server's {}, and another caller needs its "
                              "own; try again shortly",
                              flag)};
}

Admission::Admission(const Limits& limits)
    : limits_(limits),
      places_(limits.workers + limits.queue_length, GaveWay(Reason::kQueueFull, "--queue-length"),
              Tenant::Phase::kDownloading),
      large_places_(limits.workers + limits.queue_length - limits.queue_length / 4,
                    GaveWay(Reason::kQueueFull, "--queue-length"), Tenant::Phase::kDownloading) {}

Result<std::unique_ptr<Admission::Ticket>> Admission::Admit(const std::shared_ptr<Tenant>& tenant) {
  // Before the lock, which its end takes too.
  std::unique_ptr<Ticket> ticket(new Ticket(*this, tenant));
  const std::scoped_lock lock(mutex_);
  if (closed_.stop_requested()) return Draining();
  const int own_calls = calls_by_caller_[tenant->caller()];
  const bool is_allowed = own_calls < limits_.jobs_per_caller;
  if (is_allowed && ticket->place_.Resize(1)) {
    ++calls_by_caller_[tenant->caller()];
    ticket->is_counted_ = true;
    return ticket;
  }
  if (!is_allowed && places_.used() < places_.limit()) {
    return Fail(Reason::kQueueFull,
                fmt::format("you have {} in progress, which is the server's --jobs-per-caller; try again when one ends",
                            Counted(own_calls, "call")));
  }
  return Fail(Reason::kQueueFull,
              fmt::format("the server's workers are busy and its queue is full (--workers {}, --queue-length {}); "
                          "try again shortly",
                          limits_.workers, limits_.queue_length));
}

int Admission::calls() const { return static_cast<int>(places_.used()); }

Admission::Ticket::Ticket(Admission& admission, const std::shared_ptr<Tenant>& tenant)
    : admission_(admission),
      caller_(tenant->caller()),
      place_(admission.places_, tenant),
      large_place_(admission.large_places_, tenant) {}

Admission::Ticket::~Ticket() {
  const std::scoped_lock lock(admission_.mutex_);
  int& own_calls = admission_.calls_by_caller_[caller_];
  own_calls -= is_counted_ ? 1 : 0;
  if (own_calls == 0) admission_.calls_by_caller_.erase(caller_);
}

Result<> Admission::Ticket::DeclareSize(int64_t upload_bytes) {
  if (upload_bytes <= kLargeUploadBytes || large_place_.Resize(1)) return {};
  return Fail(
      Reason::kQueueFull,
      fmt::format("the server's queue has no more room for uploads past {} (--queue-length {}); try again shortly",
                  FormatBytes(kLargeUploadBytes), admission_.limits_.queue_length));
}

}  // namespace whittle::server
