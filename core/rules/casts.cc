#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// The bits of magnitude that a type holds exactly. Zero for the types that these rules leave alone.
int Precision(DType dtype) {
  if (dtype == DType::kBool) return 1;
  if (IsInteger(dtype)) return BitWidth(dtype) < 8 ? 0 : BitWidth(dtype) - (IsSignedInteger(dtype) ? 1 : 0);
  return dtype == DType::kDouble     ? 53
         : dtype == DType::kFloat    ? 24
         : dtype == DType::kFloat16  ? 11
         : dtype == DType::kBfloat16 ? 8
                                     : 0;
}

bool HoldsEveryValue(DType wide, DType narrow) {
  if (Precision(narrow) == 0 || Precision(wide) < Precision(narrow)) return false;
  if (IsFloatingPoint(narrow)) return IsFloatingPoint(wide) && BitWidth(wide) > BitWidth(narrow);
  return IsFloatingPoint(wide) || IsSignedInteger(wide) || !IsSignedInteger(narrow);
}

// Cast(x, the type of x) => x
Outcome RemoveSameCast(const Node& root, Patch& patch) {
  const DType dtype = root.input(0)->dtype();
  // Between 8-bit floats a cast saturates, even to the same type.
  const bool is_plain = Precision(dtype) > 0 || dtype == DType::kString;
  return is_plain && dtype == root.output(0)->dtype() ? patch.Replace(*root.input(0)) : NoMatch();
}

// CastLike(x, y) => Cast(x, the type of y)
Outcome ResolveCastLike(const Node& root, Patch& patch) {
  const DType dtype = root.input(1)->dtype();
  if (dtype == DType::kUndefined) return Decline("the type is not known");
  std::vector<Attribute> attributes = root.operation().attributes;
  attributes.push_back({.name = "to", .value = static_cast<int64_t>(dtype)});
  return patch.Replace(patch.Emit(Op::kCast, {root.input(0)}, attributes));
}

// Cast(Cast(x, a wider type)) => Cast(x)
Outcome MergeCasts(const Node& root, Patch& patch) {
  static const m::Var source;
  static const m::Pattern pattern = m::Cast(m::Cast(source));
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  const Value& x = at[source];
  const DType middle = root.input(0)->dtype();
  const DType last = root.output(0)->dtype();
  if (!HoldsEveryValue(middle, x.dtype()) || Precision(last) == 0) return Decline("the first cast may lose something");
  if (last == x.dtype()) return patch.Replace(x);
  // Out of range, a cast from a float and one from an integer give different outputs.
  if (IsFloatingPoint(middle) && !IsFloatingPoint(x.dtype()) && IsInteger(last))
    return Decline("the second cast may overflow");
  return patch.Replace(NodeBuilder(patch, root).SetInput(0, &x).Emit());
}

}  // namespace

std::vector<Rule> Casts() {
  using enum Exactness;
  using enum Op;
  return {
      {"remove-same-cast", "A cast to the type that a value has goes", {kCast, kCastLike}, kBitExact, RemoveSameCast},
      {"resolve-cast-like", "CastLike becomes Cast", {kCastLike}, kBitExact, ResolveCastLike},
      {"merge-casts", "A Cast that loses nothing before another Cast goes", {kCast}, kBitExact, MergeCasts},
  };
}

}  // namespace whittle::rules
