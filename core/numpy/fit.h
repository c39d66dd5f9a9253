#pragma once

#include <string_view>

#include "core/base/error.h"
#include "core/ir/graph.h"

namespace whittle::numpy {

// The array in the type that the input is run with, since NumPy makes float64 and int64 unless it is told otherwise.
// `subject` starts the error, ahead of the input's name.
Result<Tensor> FitTo(const Value& input, const Tensor& array, std::string_view subject);

}  // namespace whittle::numpy
