// Carries out --dim and --input-shape.
#pragma once

#include "core/api/options.h"
#include "core/base/error.h"
#include "core/ir/model.h"

namespace whittle {

inline bool FixesSizes(const Options& options) { return !options.dims.empty() || !options.input_shapes.empty(); }

// Whether the model has what the flag names.
Result<> CheckFits(const Graph& graph, const DimRange& dim);
Result<> CheckFits(const Graph& graph, const InputShape& shape);

// Narrows the inputs' types and declarations, before anything is inferred. A range is noted in the metadata.
Result<> FixSizes(Model& model, const Options& options);

// Once sizes have been inferred. An output that appends to an input, as a decoder's KV cache does, gives the size of
// the dimension that it is declared with. True if that has fixed one more.
Result<bool> FixKvCacheLengths(Model& model, const Options& options);

// Brings the outputs' declarations in line with what has been inferred since.
void RedeclareOutputs(Model& model, const Options& options);

}  // namespace whittle
