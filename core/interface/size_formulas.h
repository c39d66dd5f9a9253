// Exporters name a dimension after what it is made of, as in "past_sequence_length + sequence_length".
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/sym/dim.h"

namespace whittle {

struct SizeFormula {
  Dim value;
  std::set<std::string> parts;  // The dimensions that it names.
  bool adds_number = false;
};

// Nothing unless `name` is made of other dimensions and numbers, with +, - and *.
std::optional<SizeFormula> ParseSizeFormula(const std::string& name, const std::map<std::string, Dim>& dimensions);

}  // namespace whittle
