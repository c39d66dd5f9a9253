#pragma once

#include <optional>
#include <string>

#include "core/ir/model.h"

namespace whittle {

std::optional<std::string> GetMetadata(const ModelHeader& header, const std::string& key);

// Adds an entry to the model's metadata_props, or replaces the one with this key.
void SetMetadata(ModelHeader& header, const std::string& key, const std::string& value);

}  // namespace whittle
