#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <expected>
#include <functional>
#include <span>
#include <stop_token>
#include <string>

#include "kernels/api/plan.h"

namespace whittle::kernels {

// Receives the bytes of `Plan::results[result]`, in order and in blocks of bounded size. The blocks of
// one result are not mixed with another's. Returning false stops the run. Any thread may call it, one at a time.
using Sink = std::function<bool(size_t result, std::span<const std::byte> block)>;

// Hands bytes to a sink, in blocks of the most that it must take.
inline bool Deliver(const Sink& sink, size_t result, std::span<const std::byte> bytes) {
  constexpr size_t kMaxBytes = size_t{1} << 20;
  for (size_t at = 0; at < bytes.size(); at += kMaxBytes) {
    if (!sink(result, bytes.subspan(at, std::min(kMaxBytes, bytes.size() - at)))) return false;
  }
  return true;
}

struct Failure {
  enum class Kind : uint8_t {
    kData,      // `step` met values with no agreed answer. Another back end would fail too.
    kTooLarge,  // `step` cannot be cut into pieces that fit the device's buffers.
    kHost,      // A Load or the sink returned false, or a stop was requested.
    kDevice,    // The device or its driver failed.
  };

  static Failure OfFault(FaultCode fault, StepId step);

  Kind kind = Kind::kDevice;
  StepId step = 0;
  FaultCode fault = kNoFault;  // For kData.
  std::string message;
};

// Runs plans, one at a time. What a failed run has delivered must be thrown away.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual std::string device_name() const = 0;

  // Every step must satisfy IsWellFormed. The CPU heeds a request to stop at each block, and a device, whose queue
  // cannot be emptied, at each block of a result.
  std::expected<void, Failure> Run(const Plan& plan, const Sink& sink, const std::stop_token& stop_token = {}) {
    const Sink heeding = [&](size_t result, std::span<const std::byte> block) {
      return !stop_token.stop_requested() && sink(result, block);
    };
    return Execute(plan, heeding, stop_token);
  }

 private:
  virtual std::expected<void, Failure> Execute(const Plan& plan, const Sink& sink,
                                               const std::stop_token& stop_token) = 0;
};

inline Failure Failure::OfFault(FaultCode fault, StepId step) {
  const char* message = fault == kDivisionByZero    ? "an integer is divided by zero"
                        : fault == kNotANumber      ? "an operand is NaN, for which runtimes differ"
                        : fault == kIndexOutOfRange ? "an index is out of range"
                                                    : "a value is out of range for its type";
  return {.kind = Kind::kData, .step = step, .fault = fault, .message = message};
}

}  // namespace whittle::kernels
