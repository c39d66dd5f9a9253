#pragma once

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/ir/graph.h"
#include "core/runtime/types.h"

namespace whittle::verify {

// The arrays of a user's .npz file as feeds for the graph, each converted to its input's type.
Result<runtime::Feeds> ReadSample(const File& file, const Graph& graph);

}  // namespace whittle::verify
