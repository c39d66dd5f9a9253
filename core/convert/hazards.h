// What would break in a 16-bit type although a run on short inputs does not show it.
#pragma once

#include "core/convert/holds.h"
#include "core/convert/type_groups.h"
#include "core/convert/value_ranges.h"

namespace whittle::convert {

enum class Reach : uint8_t {
  // As far as it is combined with constants and added to things: a position, or the statistic of a normalization.
  kUntilItScalesData,
  // Through everything, until a quotient or a saturating function brings it back: a sum, or a mask.
  kUntilSquashed,
};

// Why a value needs float32, and how far that holds for what is computed from it.
struct Hazard {
  const char* reason;
  Reach reach;
};

// The hazards that begin at a node, for its results. `groups` are of a change from float32.
class HazardSources {
 public:
  HazardSources(const Model& model, const TypeGroups& groups, const ValueRanges& ranges);

  std::optional<Hazard> At(const Node& node) const;
  // For the input of a body.
  std::optional<Hazard> Of(const Value& source) const;
  // Whether the value depends on a float input or a weight, and not on sizes, indices and small constants alone.
  bool IsData(const Value* value) const { return value != nullptr && is_data_[value->id()]; }

 private:
  bool IsMask(const Magnitudes& magnitudes) const;
  bool AddsEpsilon(const Node& node) const;
  bool SumsOverInputSize(const Node& product) const;
  bool Accumulates(const Value& state) const;

  const Model& model_;
  const TypeGroups& groups_;
  const ValueRanges& ranges_;
  std::vector<bool> is_data_;
};

// Follows each hazard as far as it reaches. It also holds what quantizers touch, and the arithmetic ahead of a
// rounding, a comparison or an angle.
Holds FindHazards(const Model& model, const TypeGroups& groups, const ValueRanges& ranges, Holds earlier);

// A large constant, or one that is dequantized or rearranged on its way.
bool IsWeight(const Value* value);

}  // namespace whittle::convert
