// The arithmetic of Slice and Pad.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/graph.h"

namespace whittle::ops {

// What a Slice takes from one axis, as the model wrote it.
struct Cut {
  size_t axis = 0;
  Dim start;
  Dim end;
  int64_t step = 1;
};

// The cuts of a Slice whose input has this rank. Nothing if its axes or steps are only known at run time.
std::expected<std::optional<std::vector<Cut>>, std::string> CutsOf(const Node& slice, size_t rank);

struct Stretch {
  Dim first;
  Dim count;
};

// The elements that a cut takes from an axis of this size. They are unknown where runtimes differ.
Stretch Resolve(const Cut& cut, const Dim& size);

// What a Pad adds before each axis, and then after each. Nothing if its axes are only known at run time.
std::optional<Shape> PadsOf(const Node& pad, size_t rank);

}  // namespace whittle::ops
