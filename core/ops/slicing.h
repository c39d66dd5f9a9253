// The arithmetic of Slice.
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
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;
};

// The cuts of a Slice whose input has this rank. Nothing if a parameter is only known at run time.
std::expected<std::optional<std::vector<Cut>>, std::string> CutsOf(const Node& slice, size_t rank);

struct Stretch {
  int64_t first = 0;
  int64_t count = 0;
};

// The elements that a cut takes from an axis of this size. Nothing where runtimes differ.
std::optional<Stretch> Resolve(const Cut& cut, int64_t size);

// True if the cut takes every element, forwards or backwards, whatever the size.
bool TakesAll(const Cut& cut);

}  // namespace whittle::ops
