#include "core/fold/domain_edges.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/ops/op_def.h"
#include "core/ops/views.h"

namespace whittle {
namespace {

using enum Op;

template <class Predicate>
bool IsConstantWith(const Value* value, const Predicate& holds) {
  const Tensor* tensor = value == nullptr ? nullptr : value->small_contents();
  const auto numbers = tensor == nullptr ? std::nullopt : tensor->AsDoubles();
  if (numbers) return std::ranges::all_of(*numbers, holds);
  const auto integers = tensor == nullptr ? std::nullopt : tensor->AsInts();
  return integers && std::ranges::all_of(*integers, [&](int64_t each) { return holds(static_cast<double>(each)); });
}

bool IsPositiveMultipleOf(const Value* exponent, double step) {
  return IsConstantWith(exponent, [&](double each) { return each > 0 && std::fmod(each, step) == 0; });
}

bool IsMagnitude(const Node& node) {
  return node.op() == kAbs || (node.op() == kMul && node.input(0) == node.input(1)) ||
         (node.op() == kPow && IsPositiveMultipleOf(node.input(1), 2)) ||
         ops::NameHasTrait(node, ops::Trait::kSumsSquares);
}

bool IsNeverNegative(const Value* value, int depth) {
  constexpr int kMaxDepth = 6;
  if (value == nullptr || depth > kMaxDepth) return false;
  if (value->is_constant()) return IsConstantWith(value, [](double each) { return each >= 0; });
  const Node* node = value->producer();
  if (node == nullptr) return false;
  if (IsMagnitude(*node) || HasWord("Exp Relu Sigmoid Softmax Softplus Sqrt", node->op_type())) return true;
  const auto is_so = [&](const Value* operand) { return IsNeverNegative(operand, depth + 1); };
  if (HasWord("Add Div Mul", node->op_type())) return std::ranges::all_of(node->inputs(), is_so);
  return (ops::MovesData(*node) || HasWord("Cast ReduceMax ReduceMean ReduceSum", node->op_type())) &&
         is_so(node->input(0));
}

}  // namespace

const Value* OperandWithEdge(const Node& node) {
  if (node.op() == kDiv) return node.input(1);
  if (node.op() == kPow) return IsPositiveMultipleOf(node.input(1), 1) ? nullptr : node.input(0);
  const bool has_edge = node.op() == kSqrt || node.op() == kLog || node.op() == kReciprocal;
  return has_edge ? node.input(0) : nullptr;
}

bool MayCancel(const Node& node) {
  return HasWord("Add CumSum HardSigmoid Mean ReduceMean ReduceSum Sub Sum", node.op_type()) || ops::IsProduct(node);
}

bool StaysOffEdge(const Node& node) {
  if (IsMagnitude(node) || node.op() == kShape || node.op() == kSize) return true;
  if (node.op() == kClip) return ops::Clip(node).min().value_or(0) > 0;
  const auto is_positive = [](const Value* operand) {
    return IsConstantWith(operand, [](double each) { return each > 0; });
  };
  if (node.op() == kMax) return std::ranges::any_of(node.inputs(), is_positive);
  return MayCancel(node) && IsNeverNegative(node.output(0), 0);
}

}  // namespace whittle
