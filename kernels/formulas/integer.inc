// Scalar formulas for 64-bit integers, compiled both as C++ and as OpenCL C. Arithmetic wraps.
// The includer defines FORMULA, U64, T (the element type, signed or not) and Wide (the same as T).

FORMULA bool IsNegative(T a) { return a < 1 && a != 0; }

// True where a / b would trap.
FORMULA bool CannotDivide(T a, T b, int* fault) {
  const bool overflows = IsNegative(a) && (U64)a == (U64)1 << 63 && b == (T)-1;
  if (b == 0) *fault = kDivisionByZero;
  if (overflows) *fault = kOutOfRange;
  return b == 0 || overflows;
}

// The remainder with the sign of the divisor.
FORMULA T Modulo(T a, T b) {
  const T rest = a % b;
  return rest != 0 && IsNegative(rest) != IsNegative(b) ? rest + b : rest;
}

// Some runtimes compute integer powers in floating point, so only those that fit 31 bits are portable.
FORMULA T Power(T base, T exponent, int* fault) {
  const U64 limit = (U64)1 << 31;
  const U64 magnitude = IsNegative(base) ? 0 - (U64)base : (U64)base;
  U64 power = 1;
  for (U64 i = 0; i < (U64)exponent && i < 32 && power < limit; ++i) power *= magnitude;
  if (IsNegative(exponent) || power >= limit) *fault = kOutOfRange;
  return (T)(IsNegative(base) && (exponent & 1) != 0 ? 0 - power : power);
}

FORMULA T Apply(int op, T a, T b, T c, int* fault) {
  switch (op) {
    case kAdd: return (T)((U64)a + (U64)b);
    case kSub: return (T)((U64)a - (U64)b);
    case kMul: return (T)((U64)a * (U64)b);
    case kDiv: return CannotDivide(a, b, fault) ? 0 : a / b;
    case kPow: return Power(a, b, fault);
    case kRemainder: return CannotDivide(a, b, fault) ? 0 : a % b;
    case kModulo: return CannotDivide(a, b, fault) ? 0 : Modulo(a, b);
    case kMin: return a < b ? a : b;
    case kMax: return a > b ? a : b;
    case kNeg: return (T)(0 - (U64)a);
    case kAbs: return IsNegative(a) ? (T)(0 - (U64)a) : a;
    case kSign: return IsNegative(a) ? (T)-1 : a != 0 ? 1 : 0;
    case kEqual: return a == b ? 1 : 0;
    case kLess: return a < b ? 1 : 0;
    case kLessOrEqual: return a <= b ? 1 : 0;
    case kSelect: return a != 0 ? b : c;
    case kBitAnd: return a & b;
    case kBitOr: return a | b;
    case kBitXor: return a ^ b;
    case kBitNot: return ~a;
    // The third operand is the width in bits of the type before it was widened.
    case kShiftLeft:
    case kShiftRight:
      if ((U64)b >= (U64)c) *fault = kOutOfRange;
      return (T)(op == kShiftLeft ? (U64)a << (b & 63) : (U64)a >> (b & 63));
    default: return 0;
  }
}

FORMULA T MultiplyAdd(T sum, T a, T b) { return (T)((U64)sum + (U64)a * (U64)b); }

FORMULA Wide ReductionStart(int op) {
  const T lowest = IsNegative((T)-1) ? (T)((U64)1 << 63) : 0;
  return op == kAdd ? 0 : op == kMul ? 1 : op == kMin ? ~lowest : lowest;
}

// Some runtimes add and multiply integers in double.
FORMULA Wide ReductionStep(int op, Wide total, Wide item, int* fault) {
  const double in_double = op == kAdd ? fabs((double)total) + fabs((double)item) : fabs((double)total * (double)item);
  if ((op == kAdd || op == kMul) && in_double >= 0x1p53) *fault = kOutOfRange;
  return Apply(op, total, item, 0, fault);
}
