#pragma once

#include <cstddef>
#include <expected>
#include <vector>

namespace whittle {

// Orders items so that each follows those it needs, and keeps their order where that already holds.
// The error is an item on a cycle.
std::expected<std::vector<size_t>, size_t> SortByNeeds(const std::vector<std::vector<size_t>>& needs);

}  // namespace whittle
