// Chooses a form for each weight.
#pragma once

#include <functional>
#include <optional>

#include "core/quantize/sensitivity.h"

namespace whittle::quantize {

Forms CoarsestForms(const Plan& plan);

// Blocks of 4 bits with float32 scales would take a certain size. What float16 scales save of that goes to 8 bits for
// the weights that gain most from them.
Forms DefaultForms(const Plan& plan, const Sensitivity& sensitivity);

// Whether the model with these widths is within the largest error, by measuring.
using IsGoodEnough = std::function<Result<bool>(const Forms& forms)>;

// The smallest that are good enough, as far as the estimates rank the weights rightly. The coarsest are taken not to
// be. Nothing if no weight can be quantized at all.
Result<std::optional<Forms>> SmallestForms(const Plan& plan, const Sensitivity& sensitivity,
                                           const IsGoodEnough& is_good_enough);

}  // namespace whittle::quantize
