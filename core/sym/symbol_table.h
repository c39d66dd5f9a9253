#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "core/sym/dim.h"

namespace whittle {

// Coins the symbols of one model.
class SymbolTable {
 public:
  // A symbol that equals no other.
  Dim Fresh() {
    Dim symbol;
    symbol.form_ = Dim::Form::kSymbol;
    symbol.value_ = count_++;
    return symbol;
  }

  // The same name gives the same symbol.
  Dim Named(const std::string& name) {
    Dim& symbol = named_[name];
    if (symbol.is_unknown()) {
      symbol = Fresh();
      symbol.name_ = std::make_shared<const std::string>(name);
    }
    return symbol;
  }

 private:
  int64_t count_ = 0;
  std::map<std::string, Dim> named_;
};

}  // namespace whittle
