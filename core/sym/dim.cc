// The normal form, and the arithmetic that stays inside polynomials.

#include "core/sym/dim.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace whittle {
namespace {

using AtomPointer = std::shared_ptr<const Atom>;

// A formula can double at each node, and every operation on it costs its length.
constexpr int kMaxLength = 40;

std::strong_ordering Compare(const AtomPointer& x, const AtomPointer& y) {
  if (x == y) return std::strong_ordering::equal;
  return std::tie(x->kind, x->id, x->a, x->b) <=> std::tie(y->kind, y->id, y->a, y->b);
}

std::strong_ordering CompareFactors(const Term& x, const Term& y) {
  return std::lexicographical_compare_three_way(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                                                Compare);
}

// Saturates, and an end with no bound stays so.
int64_t Clamp(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, Interval().low, Interval().high));
}

Interval Times(Interval x, Interval y) {
  const auto product = [](int64_t p, int64_t q) {
    const bool is_unbounded =
        p == Interval().low || p == Interval().high || q == Interval().low || q == Interval().high;
    if (is_unbounded && p != 0 && q != 0) return (p < 0) == (q < 0) ? Interval().high : Interval().low;
    return Clamp(static_cast<__int128>(p) * q);
  };
  const auto [low, high] = std::ranges::minmax(
      {product(x.low, y.low), product(x.low, y.high), product(x.high, y.low), product(x.high, y.high)});
  return {.low = low, .high = high};
}

Interval Plus(Interval x, Interval y) {
  const auto sum = [](int64_t p, int64_t q, int64_t unbounded) {
    return p == unbounded || q == unbounded ? unbounded : Clamp(static_cast<__int128>(p) + q);
  };
  return {.low = sum(x.low, y.low, Interval().low), .high = sum(x.high, y.high, Interval().high)};
}

std::string ToString(const Atom& atom) {
  static constexpr std::array kFunctions = {"", "div", "min", "max", "broadcast", "unless_zero"};
  if (atom.kind == Atom::Kind::kSymbol) return atom.name.empty() ? fmt::format("?{}", atom.id) : atom.name;
  return fmt::format("{}({},{})", kFunctions.at(static_cast<size_t>(atom.kind)), atom.a.ToString(), atom.b.ToString());
}

// With the constant as a term of no factors.
std::vector<Term> AllTerms(const Dim& dim) {
  std::vector<Term> terms(std::from_range, dim.terms());
  terms.push_back({.coefficient = dim.constant()});
  return terms;
}

}  // namespace

Dim Dim::Of(AtomPointer atom) {
  if (atom->bounds.low == atom->bounds.high) return atom->bounds.low;
  return Of({{.coefficient = 1, .factors = {std::move(atom)}}}, 0);
}

Dim Dim::Of(std::vector<Term> terms, int64_t constant) {
  for (Term& term : terms)
    std::ranges::sort(term.factors, [](const auto& x, const auto& y) { return std::is_lt(Compare(x, y)); });
  std::ranges::sort(terms, [](const Term& x, const Term& y) { return std::is_lt(CompareFactors(x, y)); });
  std::vector<Term> merged;
  for (Term& term : terms) {
    const bool is_new = !term.factors.empty() && (merged.empty() || std::is_neq(CompareFactors(merged.back(), term)));
    if (is_new) {
      merged.push_back(std::move(term));
    } else if (int64_t& sum = term.factors.empty() ? constant : merged.back().coefficient;
               __builtin_add_overflow(sum, term.coefficient, &sum)) {
      return {};
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  Dim dim(constant);
  if (!merged.empty()) dim.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return LengthOf(dim) <= kMaxLength ? dim : Dim();
}

const Atom* Dim::atom() const {
  const bool is_lone =
      constant_ == 0 && terms().size() == 1 && terms()[0].coefficient == 1 && terms()[0].factors.size() == 1;
  return is_lone ? terms()[0].factors[0].get() : nullptr;
}

Interval Dim::bounds() const {
  if (!is_known_) return {};
  Interval total{.low = constant_, .high = constant_};
  for (const Term& term : terms()) {
    Interval product{.low = term.coefficient, .high = term.coefficient};
    for (const AtomPointer& factor : term.factors) product = Times(product, factor->bounds);
    total = Plus(total, product);
  }
  return total;
}

std::string Dim::declared_name() const { return atom() == nullptr ? "" : atom()->name; }

std::string Dim::ToString() const {
  if (!is_known_ || (atom() != nullptr && atom()->kind == Atom::Kind::kSymbol && atom()->name.empty())) return "?";
  std::string text;
  for (const Term& term : terms()) {
    text += term.coefficient == 1 ? "+" : term.coefficient == -1 ? "-" : fmt::format("{:+}*", term.coefficient);
    for (const AtomPointer& factor : term.factors) text += whittle::ToString(*factor) + "*";
    text.pop_back();
  }
  if (constant_ != 0 || text.empty()) text += fmt::format("{:+}", constant_);
  return text.starts_with('+') ? text.substr(1) : text;
}

std::strong_ordering Dim::operator<=>(const Dim& other) const {
  const auto heads = std::tie(is_known_, constant_) <=> std::tie(other.is_known_, other.constant_);
  if (std::is_neq(heads) || terms_ == other.terms_) return heads;
  return std::lexicographical_compare_three_way(terms().begin(), terms().end(), other.terms().begin(),
                                                other.terms().end(), [](const Term& x, const Term& y) {
                                                  const auto order = CompareFactors(x, y);
                                                  return std::is_neq(order) ? order : x.coefficient <=> y.coefficient;
                                                });
}

int LengthOf(const Dim& dim) {
  int length = 0;
  for (const Term& term : dim.terms()) {
    for (const AtomPointer& factor : term.factors) length += factor->length;
  }
  return length;
}

Dim operator+(const Dim& a, const Dim& b) {
  int64_t constant = 0;
  if (a.is_unknown() || b.is_unknown() || __builtin_add_overflow(a.constant(), b.constant(), &constant)) return {};
  std::vector<Term> terms(std::from_range, a.terms());
  terms.append_range(b.terms());
  return Dim::Of(std::move(terms), constant);
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.Is(1) || b.Is(0)) return b;
  if (b.Is(1) || a.Is(0)) return a;
  if (a.is_unknown() || b.is_unknown()) return {};
  std::vector<Term> products;
  for (const Term& x : AllTerms(a)) {
    for (Term y : AllTerms(b)) {
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &y.coefficient)) return {};
      y.factors.append_range(x.factors);
      if (y.coefficient != 0) products.push_back(std::move(y));
    }
  }
  return Dim::Of(std::move(products), 0);
}

Dim Product(std::span<const Dim> dims) { return std::ranges::fold_left(dims, Dim(1), std::multiplies()); }

}  // namespace whittle
