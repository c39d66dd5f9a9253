// Where a hazard begins: a value that would break in a 16-bit type, although a run on short inputs does not show it.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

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

// `groups` are of a change from float32.
class HazardSources {
 public:
  HazardSources(const Model& model, const TypeGroups& groups, const ValueRanges& ranges);

  std::optional<Hazard> StartingAt(const Value& value) const;
  // Whether the value depends on a float input or a weight, and not on sizes, indices and small constants alone.
  bool IsData(const Value* value) const { return value != nullptr && is_data_[value->id()]; }

 private:
  std::optional<Hazard> InResultsOf(const Node& node) const;
  bool PlacesMask(const Node& node) const;
  bool AddsEpsilon(const Node& node) const;
  bool SumsOverInputSize(const Node& product) const;
  bool Accumulates(const Value& state) const;

  const TypeGroups& groups_;
  const ValueRanges& ranges_;
  std::vector<bool> is_data_;
  std::set<int64_t> input_symbols_;
};

// Where a value comes from, before the nodes that only move it or cast it.
const Value& OriginOf(const Value& value);

// A large constant, or one that is dequantized or rearranged on its way.
bool IsWeight(const Value* value);

}  // namespace whittle::convert
