#include "server/strangers.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <vector>

namespace whittle::server {
namespace {

using namespace std::chrono_literals;
using grpc::experimental::InterceptionHookPoints, grpc::experimental::Interceptor;

constexpr int64_t kMaxBytes = 64 << 10;
// Where the connection's bytes may be an upload's.
constexpr int64_t kMaxBytesBesideJob = 8 << 20;
constexpr auto kMaxRequestTime = 1min;
// Loopback brings about a MiB in this time.
constexpr auto kPollInterval = 1ms;
// Each of these can hold a window's worth, unread.
constexpr int64_t kMaxSendingCalls = 4;
// A whole request is read in this time, so a burst of more is let through.
constexpr auto kBurstTime = 200ms;
constexpr int64_t kMaxBurstCalls = 64;
constexpr int64_t kMaxListeningCalls = 256;

class ReflectionInterceptor final : public Interceptor {
 public:
  ReflectionInterceptor(Strangers& strangers, grpc::ServerContextBase& context)
      : strangers_(strangers), context_(context) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::POST_RECV_INITIAL_METADATA))
      guard_ = strangers_.WatchReflection(context_);
    if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::PRE_SEND_STATUS)) guard_.reset();
    batch->Proceed();
  }

 private:
  Strangers& strangers_;
  grpc::ServerContextBase& context_;
  std::unique_ptr<Strangers::Guard> guard_;
};

class ReflectionWatcher final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionWatcher(Strangers& strangers) : strangers_(strangers) {}

  Interceptor* CreateServerInterceptor(grpc::experimental::ServerRpcInfo* call) override {
    const bool is_reflection =
        call->method() != nullptr && std::string_view(call->method()).starts_with("/grpc.reflection.");
    return is_reflection ? new ReflectionInterceptor(strangers_, *call->server_context()) : nullptr;
  }

 private:
  Strangers& strangers_;
};

}  // namespace

Strangers::Guard::Guard(Strangers& strangers, grpc::ServerContextBase& context, bool is_known, bool is_limited)
    : strangers_(strangers),
      context_(context),
      host_(AddressOf(context)),
      visit_(strangers.connections_, PeerOf(context),
             is_known ? Connections::Call::kOfCaller : Connections::Call::kAnonymous) {
  if (!is_limited) return;
  const std::scoped_lock lock(strangers_.mutex_);
  strangers_.guards_.push_back(this);
  strangers_.LimitCallsOf(host_, /*may_send=*/true, kMaxBurstCalls);
  strangers_.has_sender_.notify_one();
}

Strangers::Guard::~Guard() {
  const std::scoped_lock lock(strangers_.mutex_);
  strangers_.guards_.remove(this);
}

void Strangers::Guard::NoteRequestEnd() {
  const std::scoped_lock lock(strangers_.mutex_);
  may_send_ = false;
  strangers_.LimitCallsOf(host_, /*may_send=*/false, kMaxListeningCalls);
}

bool Strangers::Guard::HasOverstayed() const {
  return visit_.received_bytes() > (visit_.is_beside_job() ? kMaxBytesBesideJob : kMaxBytes) ||
         Clock::now() - start_ > kMaxRequestTime;
}

Strangers::Strangers(const Gate* gate, Connections& connections)
    : gate_(gate), connections_(connections), poller_([this](const std::stop_token& stop) { Poll(stop); }) {}

std::unique_ptr<Strangers::Guard> Strangers::WatchHealth(grpc::ServerContextBase& context) {
  const bool is_known = IsKnown(context);
  return std::make_unique<Guard>(*this, context, is_known, /*is_limited=*/!is_known || !gate_->demands_tokens());
}

std::unique_ptr<Strangers::Guard> Strangers::WatchReflection(grpc::ServerContextBase& context) {
  const bool is_known = IsKnown(context);
  return std::make_unique<Guard>(*this, context, is_known, /*is_limited=*/!is_known);
}

std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> Strangers::MakeReflectionWatcher() {
  return std::make_unique<ReflectionWatcher>(*this);
}

// The oldest goes, so that idle calls keep out no new one.
void Strangers::LimitCallsOf(const std::string& host, bool may_send, int64_t limit) {
  const auto counts = [&](const Guard* guard) { return guard->may_send_ == may_send && guard->host_ == host; };
  if (std::ranges::count_if(guards_, counts) > limit) Cancel(*std::ranges::find_if(guards_, counts));
}

void Strangers::Cancel(Guard* guard) {
  guards_.remove(guard);
  guard->context_.TryCancel();
}

void Strangers::Poll(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_sender_.wait(lock, stop, [&] { return std::ranges::any_of(guards_, &Guard::may_send_); }) &&
         !stop.stop_requested()) {
    lock.unlock();
    std::this_thread::sleep_for(kPollInterval);
    lock.lock();
    std::map<std::string, int64_t> newer_of_host;
    for (Guard* guard : std::vector(std::from_range, std::views::reverse(guards_))) {
      if (!guard->may_send_) continue;
      const bool is_surplus =
          Clock::now() - guard->start_ > kBurstTime && ++newer_of_host[guard->host_] > kMaxSendingCalls;
      if (is_surplus || guard->HasOverstayed()) Cancel(guard);
    }
  }
}

}  // namespace whittle::server
