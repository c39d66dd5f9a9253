#pragma once

#include "core/api/findings.h"
#include "core/quantize/sensitivity.h"

namespace whittle::quantize {

Quantization Summarize(const Plan& plan, const Widths& widths, const Sensitivity& sensitivity);

}  // namespace whittle::quantize
