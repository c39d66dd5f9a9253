#include <algorithm>

#include "core/sym/dim.h"

namespace whittle {
namespace {

using Kind = Atom::Kind;

// Each level may try two cases of one atom.
constexpr int kMaxProofDepth = 4;

bool IsNonNegative(const Dim& dim, int depth);

// Whether rest + scale * atom is never negative, by what the atom's operands say of it.
bool IsNonNegative(const Dim& rest, int64_t scale, const Atom& atom, int depth) {
  const auto holds_for = [&](const Dim& value) { return IsNonNegative(rest + value * scale, depth); };
  if (atom.kind == Kind::kFloorDiv) {
    // b * div(a, b) lies between a - b + 1 and a.
    return IsNonNegative(rest * atom.b + (scale < 0 ? atom.a : atom.a - atom.b + 1) * scale + atom.b - 1, depth);
  }
  const bool one_suffices = atom.kind == (scale > 0 ? Kind::kMax : Kind::kMin);
  return one_suffices ? holds_for(atom.a) || holds_for(atom.b) : holds_for(atom.a) && holds_for(atom.b);
}

bool IsNonNegative(const Dim& dim, int depth) {
  const Interval range = dim.bounds();
  if (range.low >= 0 || range.high < 0 || depth == 0) return range.low >= 0;
  // The longest atom goes first, since it may hold the others.
  const Term* chosen = nullptr;
  for (const Term& term : dim.terms()) {
    const bool can_be_opened = term.factors.size() == 1 && term.factors[0]->kind != Kind::kSymbol;
    if (can_be_opened && (chosen == nullptr || term.factors[0]->length > chosen->factors[0]->length)) chosen = &term;
  }
  return chosen != nullptr &&
         IsNonNegative(dim - Dim::Of({*chosen}, 0), chosen->coefficient, *chosen->factors[0], depth - 1);
}

}  // namespace

bool ProvablyEqual(const Dim& a, const Dim& b) { return !a.is_unknown() && a == b; }

bool ProvablyEqual(std::span<const Dim> a, std::span<const Dim> b) {
  return std::ranges::equal(a, b, [](const Dim& x, const Dim& y) { return ProvablyEqual(x, y); });
}

bool ProvablyDifferent(const Dim& a, const Dim& b) {
  if (a == b) return false;
  return (a.number() && b.number()) || ProvablyAtLeast(a, b + 1) || ProvablyAtLeast(b, a + 1);
}

bool ProvablyAtLeast(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return false;
  if (a.terms().empty() && b.terms().empty()) return a.constant() >= b.constant();
  return IsNonNegative(a - b, kMaxProofDepth);
}

}  // namespace whittle
