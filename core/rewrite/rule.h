#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "core/api/refusal.h"
#include "core/ir/graph.h"

namespace whittle {

class Patch;

struct [[nodiscard]] Outcome {
  bool is_rewritten = false;
  MaybeRefusal refusal;
};

inline constexpr Refusal kOverGrowthLimit("the model would grow past --max-growth", Remedy::kMaxGrowth);
inline constexpr Refusal kOverridable("an initializer is also an input", Remedy::kFreezeInitializers);
inline constexpr Refusal kPinned("--keep, or something outside the graph, refers to the value by name", Remedy::kKeep);
inline constexpr Refusal kKeptForTraining("--keep-training keeps it", Remedy::kKeepTraining);

// The pattern is not there. Nothing is reported.
inline Outcome NoMatch() { return {}; }

// The pattern is there and must stay. Users read why.
inline Outcome Decline(const Refusal& refusal) { return {.refusal = refusal}; }
inline Outcome Decline(const char* text, Remedy remedy) { return Decline(Refusal(text, remedy)); }

// How far a rule may move a model's outputs, from the least to the most. --numerics exact allows only the first.
enum class Exactness : uint8_t {
  kBitExact,
  // Each element still goes through the same arithmetic. The sign of a zero, or a runtime's choice of kernel, can
  // differ.
  kSameArithmetic,
  // It rounds in another way, and so is declined before a discontinuity (fold/discontinuities.h).
  kRounding,
};

struct Rule {
  // A pure function from a node to a patch. It holds no state, never edits the graph and never loops over the elements
  // of a weight.
  using Apply = Outcome (*)(const Node& root, Patch& patch);

  // `roots` are the operators that it is tried on. Empty means all.
  Rule(std::string_view name, std::string_view description, std::vector<Op> roots, Exactness exactness, Apply apply)
      : name(name), description(description), roots(std::move(roots)), exactness(exactness), apply(apply) {}
  // For a rule that its pass carries out on the whole graph.
  Rule(std::string_view name, std::string_view description, Exactness exactness)
      : Rule(name, description, {}, exactness, nullptr) {}

  std::string_view name;
  std::string_view description;
  std::vector<Op> roots;
  Exactness exactness;
  Apply apply;
};

}  // namespace whittle
