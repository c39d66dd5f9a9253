#pragma once

#include <expected>
#include <string>
#include <string_view>

#include "core/tensor/tensor.h"

namespace whittle::numpy {

// Reads NumPy's .npy format: booleans, integers, floats and strings, in either byte order and either order of axes.
// An error completes the sentence "the array ...".
std::expected<Tensor, std::string> ParseNpy(std::string_view bytes);

}  // namespace whittle::numpy
