#pragma once

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/ir/graph.h"
#include "core/runtime/types.h"

namespace whittle::verify {

// The arrays of a user's .npz file as feeds for the graph, each converted to its input's type.
Result<runtime::Feeds> ReadSample(const File& file, const Graph& graph);

// The array in the type that the input is run with, since NumPy makes float64 and int64 unless it is told otherwise.
// `subject` starts the error, ahead of the input's name.
Result<Tensor> FitTo(const Value& input, const Tensor& array, std::string_view subject);

}  // namespace whittle::verify
