#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/base/options.h"
#include "core/ir/graph.h"

namespace whittle {

class Patch;

struct [[nodiscard]] Outcome {
  enum class Kind : uint8_t { kNoMatch, kDeclined, kRewritten };
  Kind kind = Kind::kNoMatch;
  std::string_view reason;
};

inline constexpr std::string_view kOverGrowthLimit = "the model would grow past --max-growth";
inline constexpr std::string_view kOverridable = "an initializer is also an input; try --freeze-initializers";
inline constexpr std::string_view kPinned = "--keep, or something outside the graph, refers to the value by name";
inline constexpr std::string_view kKeptForTraining = "--keep-training keeps it";

// The pattern is not there. Nothing is reported.
inline Outcome NoMatch() { return {}; }
// The pattern is there and must stay. Users read the reason, which is a literal.
inline Outcome Decline(std::string_view reason) { return {.kind = Outcome::Kind::kDeclined, .reason = reason}; }

// A pure function from a node to a patch. Rules hold no state, never edit the graph and never loop over
// the elements of a weight.
struct Rule {
  std::string_view name;
  std::string_view description;
  std::vector<Op> roots;  // The operators that it is tried on. Empty means all.
  Numerics numerics = Numerics::kExact;
  // Of a rule that rounds: each element still goes through the same arithmetic, so only the sign of a zero or a
  // runtime's choice of kernel can differ. Any other such rule is declined before a discontinuity
  // (eval/discontinuities.h).
  bool keeps_arithmetic = false;
  // Null for a rule that its pass carries out on the whole graph.
  Outcome (*apply)(const Node& root, Patch& patch) = nullptr;
};

}  // namespace whittle
