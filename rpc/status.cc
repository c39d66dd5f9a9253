#include "rpc/status.h"

#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include "core/base/text.h"
#include "google/rpc/status.pb.h"

namespace whittle {
namespace {

using google::protobuf::util::TimeUtil;

constexpr std::string_view kDomain = "whittle";
// The message travels twice in the trailers, whose soft limit is 8 KB.
constexpr size_t kMaxMessageBytes = 2000;

std::string Capped(const std::string& text) {
  std::string capped = Printable(text, kMaxMessageBytes);
  for (size_t limit = kMaxMessageBytes; capped.size() > kMaxMessageBytes;) capped = Printable(text, limit /= 2);
  return capped;
}

// A draining server will not come back, so its callers should move to another at once. Disk frees up slowly.
int64_t RetryMillisecondsFor(Reason reason) {
  if (reason == Reason::kDraining) return 100;
  return reason == Reason::kSpoolFull ? 3000 : 1000;
}

template <class Detail>
std::optional<Detail> FindDetail(const grpc::Status& status) {
  google::rpc::Status details;
  if (!details.ParseFromString(status.error_details())) return std::nullopt;
  for (const google::protobuf::Any& packed : details.details()) {
    if (Detail detail; packed.UnpackTo(&detail)) return detail;
  }
  return std::nullopt;
}

Error FromForeignStatus(grpc::StatusCode code, const std::string& message, std::string_view address) {
  const auto error = [&](Reason reason, std::string_view cause, std::string_view remedy) {
    return Error{.reason = reason, .message = fmt::format("{} {} ({}); {}", cause, Quoted(address), message, remedy)};
  };
  switch (code) {
    case grpc::DEADLINE_EXCEEDED:
      return error(Reason::kDeadlineExceeded, "the time ran out on the call to", "give a longer --timeout");
    case grpc::UNAUTHENTICATED:
    case grpc::PERMISSION_DENIED:
      return error(Reason::kTokenInvalid, "access was refused on the way to", "check --token-file and --tls-cert");
    case grpc::RESOURCE_EXHAUSTED:
      return error(Reason::kModelTooLarge, "a limit was passed on the way to", "check the gateway's limits");
    case grpc::UNIMPLEMENTED:
      return {
          .reason = Reason::kServerUnreachable,
          .message = Quoted(address) + " serves gRPC, but not this call; check that it is whittled's --listen port"};
    default:
      return error(Reason::kServerUnreachable, "no answer from a Whittle server at",
                   "check the address, that whittled is running, and for TLS --tls-ca and --tls-cert");
  }
}

}  // namespace

grpc::StatusCode CodeOf(Reason reason) {
  switch (reason) {
    case Reason::kOptionInvalid:
    case Reason::kModelInvalid:
    case Reason::kFileMissing:
    case Reason::kUploadIncomplete:
    case Reason::kChunkOutOfOrder:
    case Reason::kDigestMismatch:
      return grpc::INVALID_ARGUMENT;
    case Reason::kTokenInvalid:
      return grpc::UNAUTHENTICATED;
    case Reason::kDeviceUnavailable:
    case Reason::kVerificationFailed:
    case Reason::kVerificationUnsupported:
      return grpc::FAILED_PRECONDITION;
    case Reason::kModelTooLarge:
    case Reason::kMemoryLimit:
      return grpc::RESOURCE_EXHAUSTED;
    case Reason::kQueueFull:
    case Reason::kSpoolFull:
    case Reason::kDraining:
    case Reason::kDeviceLost:
    case Reason::kServerUnreachable:
      return grpc::UNAVAILABLE;
    case Reason::kJobTimeLimit:
    case Reason::kUploadStalled:
    case Reason::kDownloadStalled:
    case Reason::kDeadlineExceeded:
      return grpc::DEADLINE_EXCEEDED;
    case Reason::kCancelled:
      return grpc::CANCELLED;
    // A crash is not UNAVAILABLE: a retry would take the model to every replica.
    case Reason::kWorkerCrashed:
    case Reason::kInvariantBroken:
    case Reason::kIoError:
    case Reason::kDiskFull:
      break;
  }
  return grpc::INTERNAL;
}

grpc::Status ToStatus(const Error& error) {
  google::rpc::ErrorInfo info;
  info.set_reason(NameOf(error.reason));
  info.set_domain(kDomain);
  google::rpc::Status details;
  details.set_code(CodeOf(error.reason));
  details.set_message(Capped(info.reason() + ": " + error.message));
  WHITTLE_CHECK(details.add_details()->PackFrom(info));
  if (CodeOf(error.reason) == grpc::UNAVAILABLE) {
    google::rpc::RetryInfo retry;
    *retry.mutable_retry_delay() = TimeUtil::MillisecondsToDuration(RetryMillisecondsFor(error.reason));
    WHITTLE_CHECK(details.add_details()->PackFrom(retry));
  }
  return {CodeOf(error.reason), details.message(), details.SerializeAsString()};
}

Error FromStatus(const grpc::Status& status, std::string_view address) {
  const std::string message = Capped(status.error_message());
  const auto info = FindDetail<google::rpc::ErrorInfo>(status);
  if (!info || info->domain() != kDomain) return FromForeignStatus(status.error_code(), message, address);
  const std::string prefix = info->reason() + ": ";
  const auto reason = ReasonNamed(info->reason());
  // A newer server may have reasons that we lack. Its message then keeps the name.
  return {.reason = reason.value_or(Reason::kServerUnreachable),
          .message = reason && message.starts_with(prefix) ? message.substr(prefix.size()) : message};
}

std::optional<std::chrono::milliseconds> RetryDelayOf(const grpc::Status& status) {
  const auto retry = FindDetail<google::rpc::RetryInfo>(status);
  if (!retry || !TimeUtil::IsDurationValid(retry->retry_delay())) return std::nullopt;
  return std::chrono::milliseconds(TimeUtil::DurationToMilliseconds(retry->retry_delay()));
}

}  // namespace whittle
