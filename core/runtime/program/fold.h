#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/types.h"

namespace whittle::runtime {

// Runs a model that has no inputs and no data file. It gives no answer that holds a byte which the runtime never wrote.
RunResult<std::vector<OutputValue>> Fold(const File& model, const std::vector<std::string>& outputs);

}  // namespace whittle::runtime
