// Where a function's domain ends. Sqrt(416 - n * 416 / 720) is 0 for 720, and NaN with one joint factor.
#pragma once

#include "core/ir/graph.h"

namespace whittle {

// The operand for which a last bit can decide between a number and NaN or infinity. Null if there is none.
const Value* OperandWithEdge(const Node& node);

// It adds or subtracts, so rounding can take its result across zero.
bool MayCancel(const Node& node);

// However its operands were rounded, its result stays on its own side of zero: a square, or a variance plus an epsilon.
bool StaysOffEdge(const Node& node);

}  // namespace whittle
