#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/tensor/tensor.h"

namespace whittle::numpy {

// Reads the arrays that numpy.savez or savez_compressed wrote, by name. They may unpack to `max_bytes` together.
Result<std::map<std::string, Tensor>> ReadNpz(const File& file, int64_t max_bytes = int64_t{2} << 30);

}  // namespace whittle::numpy
