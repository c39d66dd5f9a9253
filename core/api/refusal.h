// Why a rule, or the constant folder, leaves a node as it is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whittle {

// The flag that could lift a refusal.
enum class Remedy : uint8_t {
  kNone,
  // These are added to the text as advice.
  kDim,
  kDimRange,
  kDimRanges,
  kFreezeInitializers,
  kOpset,
  // These are the cause, so the text names them itself.
  kKeep,
  kKeepTraining,
  kMaxGrowth,
  kNumerics,
  kTarget,
};

struct Refusal {
  enum class Kind : uint8_t {
    kFinal,
    kLeftToInterpreter,  // Our kernels do not evaluate the node, and ONNX Runtime may.
  };

  // Users read `text`, which must outlive the job.
  // NOLINTNEXTLINE(google-explicit-constructor): most refusals are a literal and no more.
  constexpr Refusal(const char* text, Remedy remedy = Remedy::kNone, int64_t opset = 0)
      : text(text), remedy(remedy), opset(opset) {}
  constexpr Refusal(Kind kind, const char* text) : kind(kind), text(text) {}
  bool operator==(const Refusal&) const = default;

  Kind kind = Kind::kFinal;
  std::string_view text;
  Remedy remedy = Remedy::kNone;
  int64_t opset = 0;  // For kOpset, if one opset is known to help.
};

// Nothing if all is well.
using MaybeRefusal = std::optional<Refusal>;

// As in "--max-growth". Empty for kNone.
std::string_view FlagOf(Remedy remedy);
// As in "--opset 23".
std::string FlagOf(const Refusal& refusal);
// As in "a dimension is dynamic; try --dim".
std::string ToString(const Refusal& refusal);

}  // namespace whittle
