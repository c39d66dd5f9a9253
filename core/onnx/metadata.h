#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ir/model.h"

namespace whittle {

// The range of a named dimension for which an earlier run has optimized the model, if there is one.
std::optional<Interval> AssumedRange(const ModelHeader& header, const std::string& dim_name);
void SetAssumedRange(ModelHeader& header, const std::string& dim_name, Interval range);

// The items of an attribute that is a list of strings, which the IR keeps serialized.
std::vector<std::string> StringsOf(const Attribute& attribute);

}  // namespace whittle
