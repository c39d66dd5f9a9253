#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whittle {

// The values that an expression can take. The limits of int64 stand for no bound.
struct Interval {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();
};

struct Atom;

struct Term {
  int64_t coefficient = 0;
  std::vector<std::shared_ptr<const Atom>> factors;  // Sorted, and at least one.
};

// The size of an axis, or an integer computed from sizes: unknown, or an integer polynomial over atoms in one
// normal form. Whatever overflows or grows too long is unknown, and shape inference coins a fresh symbol for it.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t value) : is_known_(true), constant_(value) {}  // NOLINT(google-explicit-constructor)
  static Dim Of(std::shared_ptr<const Atom> atom);
  static Dim Of(std::vector<Term> terms, int64_t constant);

  bool is_unknown() const { return !is_known_; }
  std::optional<int64_t> number() const { return is_known_ && !terms_ ? std::optional(constant_) : std::nullopt; }
  bool Is(int64_t value) const { return number() == value; }

  int64_t constant() const { return constant_; }
  std::span<const Term> terms() const { return terms_ ? std::span(*terms_) : std::span<const Term>(); }
  // Null unless the whole expression is one atom.
  const Atom* atom() const;
  Interval bounds() const;
  // The name that the model gave it, if it is one symbol.
  std::string declared_name() const;
  std::string ToString() const;

  // These compare forms, so unknown equals unknown. To reason about sizes, use the Provably functions.
  std::strong_ordering operator<=>(const Dim& other) const;
  bool operator==(const Dim& other) const { return std::is_eq(*this <=> other); }

 private:
  bool is_known_ = false;
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

// What a polynomial cannot see into. A symbol stands for one size in any one run, which may be 0 or 1.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax, kBroadcast, kUnlessZero };

  Kind kind = Kind::kSymbol;
  int64_t id = 0;  // Of a symbol. Older symbols have lower ones.
  std::string name;
  Dim a;
  Dim b;  // For kFloorDiv, a number above 1.
  Interval bounds;
  int length = 1;  // The atoms in it, itself included.
};

using Shape = std::vector<Dim>;

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
Dim Product(std::span<const Dim> dims);
// The number of atoms in an expression, at every depth.
int LengthOf(const Dim& dim);

// Given that `b` is not zero. Unknown unless `b` is a positive number or plainly divides `a`.
Dim FloorDiv(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
// `a`, unless that is zero, and then `b`: what an entry of a Reshape's shape operand means.
Dim UnlessZero(const Dim& a, const Dim& b);
// The size of two axes broadcast together, given that they can be; nothing if they cannot. It is not their
// maximum: 0 with 1 gives 0.
std::optional<Dim> Broadcast(const Dim& a, const Dim& b);
// The better known of two sizes that must be equal for a node to succeed; nothing if they cannot be.
std::optional<Dim> Unify(const Dim& a, const Dim& b);

// Puts `replacement(symbol)` for each symbol, unless that is unknown.
Dim Substitute(const Dim& dim, const std::function<Dim(const Atom& symbol)>& replacement);

// Failing to prove one of these does not prove its opposite.
bool ProvablyEqual(const Dim& a, const Dim& b);
bool ProvablyEqual(std::span<const Dim> a, std::span<const Dim> b);
bool ProvablyDifferent(const Dim& a, const Dim& b);
bool ProvablyAtLeast(const Dim& a, const Dim& b);

}  // namespace whittle
