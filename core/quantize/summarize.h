#pragma once

#include "core/api/findings.h"
#include "core/quantize/sensitivity.h"

namespace whittle::quantize {

Quantization Summarize(const Plan& plan, const Forms& forms, const Sensitivity& sensitivity);

}  // namespace whittle::quantize
