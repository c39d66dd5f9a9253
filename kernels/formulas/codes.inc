// The numbers that the host passes to kernels. Valid both as C++ and as OpenCL C.

enum ScalarCode { kBool, kI8, kU8, kI16, kU16, kI32, kU32, kI64, kU64, kF16, kBF16, kF32, kF64 };

// Comparisons and logic give 1 or 0 in the operands' own type.
enum MapCode {
  // For integers and reals.
  kAdd, kSub, kMul, kDiv, kPow, kRemainder, kMin, kMax, kNeg, kAbs, kSign, kEqual, kLess, kLessOrEqual, kSelect,
  // For integers only.
  kModulo, kBitAnd, kBitOr, kBitXor, kBitNot, kShiftLeft, kShiftRight,
  // For reals only.
  kFloor, kCeil, kRound, kSqrt, kExp, kLog, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh,
  kAcosh, kAtanh, kErf, kSigmoid,
  kMapCodeCount
};

// The numbers that a block's codes stand for, each being (code - zero point) * scale.
enum GridCode {
  kAffineGrid,    // Each block has a zero point of its own.
  kSignedGrid,    // The zero point is the middle code, and a scale has either sign.
  kPositiveGrid   // The same with positive scales only. The codes are stored less that zero point, in two's complement.
};

// Data for which runtimes have no agreed answer.
enum FaultCode { kNoFault, kDivisionByZero, kOutOfRange, kNotANumber, kIndexOutOfRange, kFaultCodeCount };
