#include "server/health.h"

#include <grpcpp/impl/proto_utils.h>

#include <optional>

#include "grpc/health/v1/health.pb.h"

namespace whittle::server {
namespace {

using Response = grpc::health::v1::HealthCheckResponse;

grpc::Status Malformed() { return {grpc::INVALID_ARGUMENT, "send one HealthCheckRequest"}; }

std::optional<std::string> ServiceIn(grpc::ByteBuffer& bytes) {
  constexpr size_t kMaxBytes = 4096;
  grpc::health::v1::HealthCheckRequest request;
  if (bytes.Length() > kMaxBytes ||
      !grpc::SerializationTraits<google::protobuf::MessageLite>::Deserialize(&bytes, &request).ok())
    return std::nullopt;
  return request.service();
}

Response::ServingStatus StatusOf(const std::map<std::string, bool>& is_serving, const std::string& service) {
  if (!is_serving.contains(service)) return Response::SERVICE_UNKNOWN;
  return is_serving.at(service) ? Response::SERVING : Response::NOT_SERVING;
}

grpc::ByteBuffer ResponseOf(Response::ServingStatus status) {
  Response response;
  response.set_status(status);
  return BufferOf(response);
}

}  // namespace

// A Watch call. The service's mutex guards all of it.
class Health::Watcher final : public Reactor {
 public:
  Watcher(Health& health, std::unique_ptr<Strangers::Guard> guard) : health_(health), guard_(std::move(guard)) {
    StartRead(&request_);
  }

  void SendIfChanged() {
    if (!service_ || is_writing_ || has_ended_) return;
    const Response::ServingStatus status = StatusOf(health_.is_serving_, *service_);
    if (std::exchange(sent_, status) == status) return;
    response_ = ResponseOf(status);
    is_writing_ = true;
    StartWrite(&response_);
  }

  // The second read finds the end of the request.
  void OnReadDone(bool ok) override {
    const std::scoped_lock lock(health_.mutex_);
    if (has_ended_) return;
    if (service_ && !ok) {
      guard_->NoteRequestEnd();
      return;
    }
    service_ = ok && !service_ ? ServiceIn(request_) : std::nullopt;
    if (!service_) return End(Malformed());
    health_.watchers_.insert(this);
    StartRead(&request_);
    SendIfChanged();
  }

  void OnWriteDone(bool ok) override {
    const std::scoped_lock lock(health_.mutex_);
    is_writing_ = false;
    ok ? SendIfChanged() : End(grpc::Status::CANCELLED);
  }

  void OnCancel() override {
    const std::scoped_lock lock(health_.mutex_);
    End(grpc::Status::CANCELLED);
  }

  void OnDone() override { delete this; }

 private:
  void End(const grpc::Status& status) {
    health_.watchers_.erase(this);
    if (!std::exchange(has_ended_, true)) Finish(status);
  }

  Health& health_;
  std::unique_ptr<Strangers::Guard> guard_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  std::optional<std::string> service_;
  Response::ServingStatus sent_ = Response::UNKNOWN;
  bool is_writing_ = false;
  bool has_ended_ = false;
};

Health::Health(Strangers& strangers) {
  Add("/grpc.health.v1.Health/Check", [this, &strangers](grpc::CallbackServerContext* context) {
    return new UnaryReactor(
        [this, guard = strangers.WatchHealth(*context)](grpc::ByteBuffer& request) { return Check(request); });
  });
  Add("/grpc.health.v1.Health/Watch", [this, &strangers](grpc::CallbackServerContext* context) {
    return new Watcher(*this, strangers.WatchHealth(*context));
  });
}

void Health::Set(const std::string& service, bool is_serving) {
  const std::scoped_lock lock(mutex_);
  is_serving_[service] = is_serving;
  for (Watcher* watcher : watchers_) watcher->SendIfChanged();
}

UnaryReactor::Answer Health::Check(grpc::ByteBuffer& request) {
  const std::optional<std::string> service = ServiceIn(request);
  if (!service) return std::unexpected(Malformed());
  const std::scoped_lock lock(mutex_);
  const Response::ServingStatus status = StatusOf(is_serving_, *service);
  if (status == Response::SERVICE_UNKNOWN)
    return std::unexpected(grpc::Status(grpc::NOT_FOUND, "service name unknown"));
  return ResponseOf(status);
}

}  // namespace whittle::server
