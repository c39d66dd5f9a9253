// Moves the large channels of a product's input into its weights, as SmoothQuant and AWQ do. The product stays the
// same. An input with even channels loses less when it is quantized, and a column that is made larger gets finer steps.
#pragma once

#include <span>

#include "core/quantize/forms.h"
#include "core/quantize/inputs.h"

namespace whittle::quantize {

// Sets the group's factors, and how its values are quantized. It must have been weighed.
// What `is_free` can be folded into the layer before, and so is worth a smaller gain.
void Smooth(const Rows& rows, std::span<const Weight> weights, const Scheme& scheme, bool is_free, InputGroup& group);

}  // namespace whittle::quantize
