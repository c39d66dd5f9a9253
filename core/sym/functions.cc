// The operations that make atoms, each of which first tries to do without one.

#include <algorithm>
#include <numeric>

#include "core/sym/dim.h"

namespace whittle {
namespace {

using Kind = Atom::Kind;

Dim MakeAtom(Kind kind, const Dim& a, const Dim& b, Interval bounds) {
  const bool swaps = kind != Kind::kFloorDiv && kind != Kind::kUnlessZero && b < a;
  return Dim::Of(std::make_shared<const Atom>(Atom{.kind = kind,
                                                   .a = swaps ? b : a,
                                                   .b = swaps ? a : b,
                                                   .bounds = bounds,
                                                   .length = 1 + LengthOf(a) + LengthOf(b)}));
}

int64_t FloorOf(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

// Unknown unless `b` equals `a`, or is one term that divides each of a's.
Dim DivideExactly(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  if (b.terms().size() != 1 || b.constant() != 0 || a.constant() != 0 || b.terms()[0].coefficient <= 0) return {};
  const Term& divisor = b.terms()[0];
  std::vector<Term> terms(std::from_range, a.terms());
  for (Term& term : terms) {
    if (term.coefficient % divisor.coefficient != 0) return {};
    term.coefficient /= divisor.coefficient;
    for (const auto& factor : divisor.factors) {
      const auto same =
          std::ranges::find_if(term.factors, [&](const auto& own) { return Dim::Of(own) == Dim::Of(factor); });
      if (same == term.factors.end()) return {};
      term.factors.erase(same);
    }
  }
  return Dim::Of(std::move(terms), 0);
}

// `rest` has no term that `divisor` divides, and a constant below it.
Dim DivideRest(const Dim& rest, int64_t divisor) {
  const Interval range = rest.bounds();
  if (range.low >= 0 && range.high < divisor) return 0;
  // div(div(x, p) + c, q) is div(x + c*p, p*q).
  const Dim variable = rest - rest.constant();
  if (const Atom* inner = variable.atom(); inner != nullptr && inner->kind == Kind::kFloorDiv) {
    return FloorDiv(inner->a + inner->b * rest.constant(), inner->b * divisor);
  }
  int64_t common = divisor;
  for (const Term& term : rest.terms()) common = std::gcd(common, term.coefficient % divisor);
  if (common > 1) return FloorDiv(FloorDiv(rest, common), divisor / common);
  const auto end = [&](int64_t bound) {
    return bound == Interval().low || bound == Interval().high ? bound : FloorOf(bound, divisor);
  };
  return MakeAtom(Kind::kFloorDiv, rest, divisor, {.low = end(range.low), .high = end(range.high)});
}

// If `a` and `b` broadcast at all, whether that gives `a`.
bool Absorbs(const Dim& a, const Dim& b) {
  if (b.Is(1) || ProvablyAtLeast(a, 2) || a.Is(0)) return true;
  // Where min(a, c) is not a, it is below a, and 0 only if c is.
  const Atom* other = b.atom();
  if (other != nullptr && other->kind == Kind::kMin) {
    if ((other->a == a && ProvablyAtLeast(other->b, 1)) || (other->b == a && ProvablyAtLeast(other->a, 1))) return true;
  }
  // Zero with anything is zero, so what the other is then does not matter.
  if (other != nullptr && other->kind == Kind::kUnlessZero && other->a == a) return true;
  const Atom* own = a.atom();
  return own != nullptr && own->kind == Kind::kBroadcast && (own->a == b || own->b == b);
}

Dim Rebuild(const Atom& atom, const Dim& a, const Dim& b) {
  if (atom.kind == Kind::kFloorDiv) return FloorDiv(a, b);
  if (atom.kind == Kind::kUnlessZero) return UnlessZero(a, b);
  if (atom.kind == Kind::kBroadcast) return Broadcast(a, b).value_or(Dim());
  return atom.kind == Kind::kMin ? Min(a, b) : Max(a, b);
}

}  // namespace

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  const auto divisor = b.number();
  if (!divisor) return DivideExactly(a, b);
  if (*divisor <= 0) return {};
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (Term term : a.terms()) {
    const bool divides = term.coefficient % *divisor == 0;
    if (divides) term.coefficient /= *divisor;
    (divides ? whole : rest).push_back(std::move(term));
  }
  const int64_t remainder = a.constant() % *divisor;
  return Dim::Of(std::move(whole), FloorOf(a.constant(), *divisor)) +
         DivideRest(Dim::Of(std::move(rest), remainder < 0 ? remainder + *divisor : remainder), *divisor);
}

Dim Min(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (ProvablyAtLeast(b, a)) return a;
  if (ProvablyAtLeast(a, b)) return b;
  return MakeAtom(
      Kind::kMin, a, b,
      {.low = std::min(a.bounds().low, b.bounds().low), .high = std::min(a.bounds().high, b.bounds().high)});
}

Dim Max(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (ProvablyAtLeast(a, b)) return a;
  if (ProvablyAtLeast(b, a)) return b;
  return MakeAtom(
      Kind::kMax, a, b,
      {.low = std::max(a.bounds().low, b.bounds().low), .high = std::max(a.bounds().high, b.bounds().high)});
}

Dim UnlessZero(const Dim& a, const Dim& b) {
  if (a.Is(0)) return b;
  if (b.Is(0) || ProvablyEqual(a, b) || ProvablyDifferent(a, 0)) return a;
  if (a.is_unknown() || b.is_unknown()) return {};
  const int64_t lowest_other = ProvablyAtLeast(a, 0) ? 1 : a.bounds().low;
  return MakeAtom(Kind::kUnlessZero, a, b,
                  {.low = std::min(lowest_other, b.bounds().low), .high = std::max(a.bounds().high, b.bounds().high)});
}

std::optional<Dim> Broadcast(const Dim& a, const Dim& b) {
  if (ProvablyEqual(a, b)) return a;
  if (ProvablyDifferent(a, b) && ProvablyDifferent(a, 1) && ProvablyDifferent(b, 1)) return std::nullopt;
  if (b.number() && Absorbs(b, a)) return b;
  if (Absorbs(a, b)) return a;
  if (Absorbs(b, a)) return b;
  if (a.is_unknown() || b.is_unknown()) return Dim();
  const int64_t low = std::max<int64_t>(std::min(a.bounds().low, b.bounds().low), 0);
  return MakeAtom(Kind::kBroadcast, a, b, {.low = low, .high = std::max({a.bounds().high, b.bounds().high, low})});
}

std::optional<Dim> Unify(const Dim& a, const Dim& b) {
  if (ProvablyDifferent(a, b)) return std::nullopt;
  return a.is_unknown() || (!b.is_unknown() && LengthOf(b) < LengthOf(a)) ? b : a;
}

Dim Substitute(const Dim& dim, const std::function<Dim(const Atom& symbol)>& replacement) {
  if (dim.terms().empty()) return dim;
  Dim sum = dim.constant();
  for (const Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const auto& factor : term.factors) {
      const Dim replaced = factor->kind == Kind::kSymbol ? replacement(*factor)
                                                         : Rebuild(*factor, Substitute(factor->a, replacement),
                                                                   Substitute(factor->b, replacement));
      product = product * (replaced.is_unknown() ? Dim::Of(factor) : replaced);
    }
    sum = sum + product;
  }
  return sum;
}

}  // namespace whittle
