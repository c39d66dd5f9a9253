#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "core/sym/dim.h"

namespace whittle {

// Coins the symbols of one model, and keeps the equalities that have been learned of them.
class SymbolTable {
 public:
  // Exporters and runtimes take for granted that a size fits 32 bits, and so do we.
  static constexpr Interval kAnySize = {.low = 0, .high = std::numeric_limits<int32_t>::max()};

  // A symbol that equals no other. The name is only a label.
  Dim Fresh(const std::string& name = "", Interval bounds = kAnySize);
  // The same name gives the same symbol.
  Dim Named(const std::string& name);

  // Notes that two sizes are equal in every run that succeeds. True if that is news which can be used.
  bool Equate(const Dim& a, const Dim& b);
  // The same size, in terms of the oldest symbols.
  Dim Resolve(const Dim& dim) const;

 private:
  bool Define(const Dim& symbol, const Dim& value);

  int64_t count_ = 0;
  std::map<std::string, Dim> named_;
  // By symbol id. A definition holds older symbols only, so none is circular.
  std::unordered_map<int64_t, Dim> definitions_;
};

}  // namespace whittle
