#include "core/sym/dim.h"

namespace whittle {

std::string Dim::ToString() const {
  if (form_ == Form::kNumber) return std::to_string(value_);
  return name_ ? *name_ : "?";
}

bool ProvablyEqual(const Dim& a, const Dim& b) { return !a.is_unknown() && a == b; }

bool ProvablyDifferent(const Dim& a, const Dim& b) { return a.number() && b.number() && a != b; }

Dim operator+(const Dim& a, const Dim& b) {
  if (a.Is(0)) return b;
  if (b.Is(0)) return a;
  const auto x = a.number();
  const auto y = b.number();
  int64_t sum = 0;
  return x && y && !__builtin_add_overflow(*x, *y, &sum) ? Dim(sum) : Dim();
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.Is(1) || b.Is(0)) return b;
  if (b.Is(1) || a.Is(0)) return a;
  const auto x = a.number();
  const auto y = b.number();
  int64_t product = 0;
  return x && y && !__builtin_mul_overflow(*x, *y, &product) ? Dim(product) : Dim();
}

std::optional<Dim> Broadcast(const Dim& a, const Dim& b) {
  if (a.Is(1)) return b;
  if (b.Is(1) || ProvablyEqual(a, b)) return a;
  if (ProvablyDifferent(a, b)) return std::nullopt;
  // Against a number other than 1, the other side is that number or 1. Of two symbols, either may be 1.
  return a.number() ? a : b.number() ? b : Dim();
}

std::optional<Dim> Unify(const Dim& a, const Dim& b) {
  if (ProvablyDifferent(a, b)) return std::nullopt;
  return a.is_unknown() || b.number() ? b : a;
}

}  // namespace whittle
