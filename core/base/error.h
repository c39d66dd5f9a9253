#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace whittle {

// Why a request failed. The names are part of the protocol.
enum class Reason : uint8_t {
  kOptionInvalid,
  kModelInvalid,
  kFileMissing,
  kUploadIncomplete,
  kChunkOutOfOrder,
  kDigestMismatch,
  kTokenInvalid,
  kDeviceUnavailable,
  kVerificationFailed,
  kVerificationUnsupported,
  kModelTooLarge,
  kMemoryLimit,
  kQueueFull,
  kSpoolFull,
  kDraining,
  kDeviceLost,
  kJobTimeLimit,
  kUploadStalled,
  kDownloadStalled,
  kWorkerCrashed,
  kInvariantBroken,
  kIoError,
  // A server sends none of the rest.
  kDiskFull,
  kCancelled,
  kDeadlineExceeded,
  kServerUnreachable,
};

// As in "MODEL_INVALID".
std::string_view NameOf(Reason reason);
std::optional<Reason> ReasonNamed(std::string_view name);

struct Error {
  Reason reason = Reason::kInvariantBroken;
  std::string message;  // One line: the cause, a semicolon, then the remedy.
};

template <class T = void>
using Result = std::expected<T, Error>;

inline std::unexpected<Error> Fail(Reason reason, std::string message) {
  return std::unexpected(Error{.reason = reason, .message = std::move(message)});
}

// A bug of ours, never a property of the input. Caught once, at the job's boundary.
class BrokenInvariant : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void ThrowBrokenInvariant(const char* condition, const char* file, int line);

}  // namespace whittle

// Gives the value of a std::expected, or returns its error from the enclosing function.
#define WHITTLE_TRY(...)                                                          \
  ({                                                                              \
    auto whittle_tried = (__VA_ARGS__);                                           \
    if (!whittle_tried) return std::unexpected(std::move(whittle_tried).error()); \
    *std::move(whittle_tried);                                                    \
  })

#define WHITTLE_CHECK(condition) \
  ((condition) ? void() : ::whittle::ThrowBrokenInvariant(#condition, __FILE_NAME__, __LINE__))
