// Carries out --keep.
#pragma once

#include <span>
#include <string>

#include "core/base/error.h"
#include "core/ir/model.h"

namespace whittle {

// Pins every value of these names, at any depth. A name that the model lacks is an error.
Result<> KeepValues(Model& model, std::span<const std::string> names);

}  // namespace whittle
