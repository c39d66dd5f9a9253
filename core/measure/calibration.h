#pragma once

#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/ir/graph.h"
#include "core/runtime/types.h"

namespace whittle::measure {

// The rows of a user's .npz file, in batches that the graph takes. Every input must have an array, but for a decoder's
// cache, which is then empty. There are at least `min_batches`, as far as the rows can be divided so.
Result<std::vector<runtime::Feeds>> ReadCalibration(const File& file, const Graph& graph, int64_t min_batches = 1);

}  // namespace whittle::measure
