// Elementwise arithmetic for a patch, written as its formula:
//
//   const Expr factor = Expr(scale) / Sqrt(Expr(variance) + epsilon);
//   const Value& shift = Emit(patch, bias - mean * factor);
//
// C++ leaves open the order in which it evaluates operands, so an Expr emits nothing until it is asked to. Then it goes
// from left to right, and emits each part once however often it is used.
#pragma once

#include <memory>

#include "core/rewrite/patch.h"

namespace whittle {

class Expr {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a formula takes values and numbers as they are.
  Expr(const Value& value);
  // It takes the element type of the other operand. The patch is declined unless that is float16, float or double.
  Expr(double number);
  // NOLINTEND(google-explicit-constructor)
  Expr(Op op, const Expr& operand);
  Expr(Op op, const Expr& left, const Expr& right);

 private:
  struct Term;
  friend const Value& Emit(Patch& patch, const Expr& expr);

  std::shared_ptr<Term> term_;
};

// An Expr serves one patch.
const Value& Emit(Patch& patch, const Expr& expr);

inline Expr operator+(const Expr& a, const Expr& b) { return {Op::kAdd, a, b}; }
inline Expr operator-(const Expr& a, const Expr& b) { return {Op::kSub, a, b}; }
inline Expr operator*(const Expr& a, const Expr& b) { return {Op::kMul, a, b}; }
inline Expr operator/(const Expr& a, const Expr& b) { return {Op::kDiv, a, b}; }
inline Expr operator-(const Expr& a) { return {Op::kNeg, a}; }
inline Expr Abs(const Expr& a) { return {Op::kAbs, a}; }
inline Expr Sqrt(const Expr& a) { return {Op::kSqrt, a}; }
inline Expr Less(const Expr& a, const Expr& b) { return {Op::kLess, a, b}; }
inline Expr Greater(const Expr& a, const Expr& b) { return {Op::kGreater, a, b}; }
inline Expr And(const Expr& a, const Expr& b) { return {Op::kAnd, a, b}; }

}  // namespace whittle
