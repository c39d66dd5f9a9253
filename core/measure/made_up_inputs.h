// Inputs to measure a model on, for a user who gives none. Unlike verification's they are few, since each costs a run
// of every candidate, and as near to real ones as can be, since a model rounds worse on what it was not trained for.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/ir/model.h"
#include "core/runtime/types.h"
#include "core/verify/trials.h"

namespace whittle::measure {

enum class InputsFor : uint8_t { kRangesAndError, kRanges };

// If the model runs on these inputs, they are kept, and this gives its outputs by name.
using OfferInputs = std::function<Result<std::optional<runtime::Feeds>>(runtime::Feeds feeds, InputsFor use)>;

// Offers inputs until enough have been kept or none are left. `given` are part of each. The model's facts must have
// been inferred. Gives the obstacle if no values can be made at all.
Result<std::optional<verify::Obstacle>> MakeUpInputs(Model& model, const runtime::Feeds& given,
                                                     const OfferInputs& offer);

// By its name: the keys or values that a decoder has kept of earlier tokens.
bool IsCache(const Value& input);

}  // namespace whittle::measure
