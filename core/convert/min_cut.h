#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace whittle::convert {

// What it costs if `from` lies on the source's side of a cut, and `to` on the sink's.
struct CutCost {
  size_t from;
  size_t to;
  int64_t cost;
};

// For each vertex, whether it lies on the source's side of the cheapest cut. Of equally cheap cuts, it is the one with
// the most vertices there.
std::vector<bool> MinimumCut(size_t vertices, const std::vector<CutCost>& costs, size_t source, size_t sink);

}  // namespace whittle::convert
