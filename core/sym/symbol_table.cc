#include "core/sym/symbol_table.h"

#include <algorithm>

namespace whittle {
namespace {

int64_t NewestSymbol(const Dim& dim) {
  int64_t newest = -1;
  for (const Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      const bool is_symbol = atom->kind == Atom::Kind::kSymbol;
      newest = std::max(newest, is_symbol ? atom->id : std::max(NewestSymbol(atom->a), NewestSymbol(atom->b)));
    }
  }
  return newest;
}

}  // namespace

Dim SymbolTable::Fresh(const std::string& name, Interval bounds) {
  return Dim::Of(std::make_shared<const Atom>(Atom{.id = count_++, .name = name, .bounds = bounds}));
}

Dim SymbolTable::Named(const std::string& name) {
  Dim& symbol = named_[name];
  if (symbol.is_unknown()) symbol = Fresh(name);
  return symbol;
}

bool SymbolTable::Equate(const Dim& a, const Dim& b) {
  if (a == b) return false;
  const Dim x = Resolve(a);
  const Dim y = Resolve(b);
  return !ProvablyDifferent(x, y) && (Define(x, y) || Define(y, x));
}

bool SymbolTable::Define(const Dim& symbol, const Dim& value) {
  const Atom* atom = symbol.atom();
  if (atom == nullptr || atom->kind != Atom::Kind::kSymbol || value.is_unknown() || NewestSymbol(value) >= atom->id)
    return false;
  return definitions_.emplace(atom->id, value).second;
}

Dim SymbolTable::Resolve(const Dim& dim) const {
  if (definitions_.empty()) return dim;
  // A loop, and not recursion: a chain of definitions can be as long as the graph.
  Dim resolved = dim;
  for (bool has_changed = true; has_changed;) {
    const Dim next = Substitute(resolved, [&](const Atom& symbol) {
      const auto found = definitions_.find(symbol.id);
      return found == definitions_.end() ? Dim() : found->second;
    });
    has_changed = !next.is_unknown() && next != resolved;
    if (has_changed) resolved = next;
  }
  return resolved;
}

}  // namespace whittle
