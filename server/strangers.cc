#include "server/strangers.h"

#include <algorithm>
#include <vector>

namespace whittle::server {
namespace {

using namespace std::chrono_literals;
using grpc::experimental::InterceptionHookPoints, grpc::experimental::Interceptor;

constexpr int64_t kMaxBytes = 64 << 10;
constexpr auto kMaxRequestTime = 1min;
// Loopback brings about a MiB in this time.
constexpr auto kPatrolInterval = 1ms;
// Each of these can hold a window's worth, unread.
constexpr int64_t kMaxSendingCalls = 4;
constexpr int64_t kMaxListeningCalls = 64;

class ReflectionInterceptor final : public Interceptor {
 public:
  ReflectionInterceptor(Strangers& strangers, grpc::ServerContextBase& context)
      : strangers_(strangers), context_(context) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::POST_RECV_INITIAL_METADATA))
      guard_ = strangers_.Watch(context_);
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

Strangers::Guard::Guard(Strangers& strangers, grpc::ServerContextBase& context)
    : strangers_(strangers),
      context_(context),
      host_(AddressOf(context)),
      visit_(strangers.connections_, PeerOf(context), /*is_known=*/false) {
  const std::scoped_lock lock(strangers_.mutex_);
  strangers_.guards_.push_back(this);
  strangers_.LimitCallsOf(host_, /*may_send=*/true, kMaxSendingCalls);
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

Strangers::Strangers(const Gate* gate, Connections& connections)
    : gate_(gate), connections_(connections), patrol_([this](const std::stop_token& stop) { Patrol(stop); }) {}

std::unique_ptr<Strangers::Guard> Strangers::Watch(grpc::ServerContextBase& context) {
  return gate_ != nullptr && gate_->Identify(context) ? nullptr : std::make_unique<Guard>(*this, context);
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

void Strangers::Patrol(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_sender_.wait(lock, stop, [&] { return std::ranges::any_of(guards_, &Guard::may_send_); }) &&
         !stop.stop_requested()) {
    lock.unlock();
    std::this_thread::sleep_for(kPatrolInterval);
    lock.lock();
    for (Guard* guard : std::vector(std::from_range, guards_)) {
      if (guard->may_send_ &&
          (guard->visit_.received_bytes() > kMaxBytes || Clock::now() - guard->start_ > kMaxRequestTime))
        Cancel(guard);
    }
  }
}

}  // namespace whittle::server
