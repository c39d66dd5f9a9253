#pragma once

#include <memory>

#include "core/quantize/encoder.h"

namespace whittle::quantize {

// A copy of the plan's model, with its weights in these forms, which must have been encoded. Its facts are stale.
Result<std::unique_ptr<Model>> Rewrite(const Model& model, const Plan& plan, const Forms& forms,
                                       const Encoder& encoder);

}  // namespace whittle::quantize
