#include "core/base/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace whittle {
namespace {

// In the order of Reason.
constexpr auto kNames = std::to_array<std::string_view>({
    "OPTION_INVALID",     "MODEL_INVALID",  "FILE_MISSING",       "UPLOAD_INCOMPLETE",   "CHUNK_OUT_OF_ORDER",
    "DIGEST_MISMATCH",    "TOKEN_INVALID",  "DEVICE_UNAVAILABLE", "VERIFICATION_FAILED", "VERIFICATION_UNSUPPORTED",
    "MODEL_TOO_LARGE",    "MEMORY_LIMIT",   "QUEUE_FULL",         "SPOOL_FULL",          "DRAINING",
    "DEVICE_LOST",        "JOB_TIME_LIMIT", "UPLOAD_STALLED",     "DOWNLOAD_STALLED",    "WORKER_CRASHED",
    "INVARIANT_BROKEN",   "IO_ERROR",       "DISK_FULL",          "CANCELLED",           "DEADLINE_EXCEEDED",
    "SERVER_UNREACHABLE",
});
static_assert(kNames.size() == static_cast<size_t>(Reason::kServerUnreachable) + 1);

}  // namespace

std::string_view NameOf(Reason reason) { return kNames.at(static_cast<size_t>(reason)); }

std::optional<Reason> ReasonNamed(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Reason>(found - kNames.begin());
}

void ThrowBrokenInvariant(const char* condition, const char* file, int line) {
  throw BrokenInvariant(fmt::format("{} does not hold at {}:{}", condition, file, line));
}

}  // namespace whittle
