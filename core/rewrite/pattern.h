// Patterns of nodes, written as the formula that they compute:
//
//   static const m::Var x, y;
//   static const m::Pattern pattern = y * m::OneUse(m::Reciprocal(x));
//   if (const m::Match at = m::Find(pattern, root)) return patch.Replace(patch.Emit(Op::kDiv, {&at[y], &at[x]}));
//
// A pattern says what is connected to what. Conditions on shapes and attributes, and refusals, stay plain C++.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/ir/graph.h"

namespace whittle::m {

// A name for a value. It matches any, and where it is used twice both must be the same. It is known by its address, so
// make it a static.
class Var {
 public:
  constexpr Var() = default;
  Var(const Var&) = delete;
  Var& operator=(const Var&) = delete;
  ~Var() = default;
};

// Immutable, and so safe on any thread. Build each once, as a static.
class Pattern {
 public:
  struct Tree;

  Pattern(const Var& var);  // NOLINT(google-explicit-constructor): a formula names its variables plainly.
  Pattern(const Var&&) = delete;
  explicit Pattern(Tree tree);

  const Tree& tree() const { return *tree_; }

 private:
  std::shared_ptr<const Tree> tree_;
};

// Any value. An operand that is left out is none.
Pattern Any();

// An output of a node of this operator, or of any, whose first operands match. The node may have more operands. Those
// of a commutative operator match in either order, the written one first.
Pattern OutputOf(std::optional<Op> op, std::vector<Pattern> operands);
// For such a pattern with two operands: overrides whether they may swap.
Pattern InOrder(const Pattern& node);
Pattern EitherOrder(const Pattern& node);

// Each alternative in turn.
Pattern AnyOf(std::vector<Pattern> alternatives);
// Names a value that must also match a pattern.
Pattern Bind(const Var& var, const Pattern& pattern);
// A value that matches, and then passes a test.
Pattern Passing(const Pattern& pattern, std::function<bool(const Value&)> test);

// A node's output that only its consumer in the pattern reads, in the same graph. So the node goes with the rewrite.
Pattern OneUse(const Pattern& pattern);
Pattern Uses(size_t count, const Pattern& pattern);
// A value that is computed at run time.
Pattern Dynamic(const Pattern& pattern);

// A finite constant of one element that cannot broadcast its consumer's other operand.
Pattern Scalar(const Var& var);
Pattern Scalar(double number);
// A small constant of any shape whose elements are all this number.
Pattern Filled(double number);

// Writes OutputOf as a call: Relu(x), or Operator{Op::kElu}(x) for one that is not listed here.
struct Operator {
  template <class... Operands>
  Pattern operator()(const Operands&... operands) const {
    return OutputOf(op, {Pattern(operands)...});
  }

  std::optional<Op> op;
};

inline constexpr Operator AnyOp;
inline constexpr Operator Abs{Op::kAbs};
inline constexpr Operator Add{Op::kAdd};
inline constexpr Operator And{Op::kAnd};
inline constexpr Operator BatchNormalization{Op::kBatchNormalization};
inline constexpr Operator Cast{Op::kCast};
inline constexpr Operator Ceil{Op::kCeil};
inline constexpr Operator Clip{Op::kClip};
inline constexpr Operator Concat{Op::kConcat};
inline constexpr Operator ConcatFromSequence{Op::kConcatFromSequence};
inline constexpr Operator ConstantOfShape{Op::kConstantOfShape};
inline constexpr Operator Conv{Op::kConv};
inline constexpr Operator DequantizeLinear{Op::kDequantizeLinear};
inline constexpr Operator Div{Op::kDiv};
inline constexpr Operator Expand{Op::kExpand};
inline constexpr Operator Floor{Op::kFloor};
inline constexpr Operator Gather{Op::kGather};
inline constexpr Operator Gemm{Op::kGemm};
inline constexpr Operator IsNaN{Op::kIsNaN};
inline constexpr Operator MatMul{Op::kMatMul};
inline constexpr Operator Max{Op::kMax};
inline constexpr Operator Mul{Op::kMul};
inline constexpr Operator Neg{Op::kNeg};
inline constexpr Operator Not{Op::kNot};
inline constexpr Operator Optional{Op::kOptional};
inline constexpr Operator OptionalGetElement{Op::kOptionalGetElement};
inline constexpr Operator OptionalHasElement{Op::kOptionalHasElement};
inline constexpr Operator Or{Op::kOr};
inline constexpr Operator Pad{Op::kPad};
inline constexpr Operator Pow{Op::kPow};
inline constexpr Operator QuantizeLinear{Op::kQuantizeLinear};
inline constexpr Operator Range{Op::kRange};
inline constexpr Operator Reciprocal{Op::kReciprocal};
inline constexpr Operator ReduceMean{Op::kReduceMean};
inline constexpr Operator Relu{Op::kRelu};
inline constexpr Operator Reshape{Op::kReshape};
inline constexpr Operator RotaryEmbedding{Op::kRotaryEmbedding};
inline constexpr Operator Round{Op::kRound};
inline constexpr Operator SequenceAt{Op::kSequenceAt};
inline constexpr Operator SequenceConstruct{Op::kSequenceConstruct};
inline constexpr Operator SequenceEmpty{Op::kSequenceEmpty};
inline constexpr Operator SequenceInsert{Op::kSequenceInsert};
inline constexpr Operator SequenceLength{Op::kSequenceLength};
inline constexpr Operator Sign{Op::kSign};
inline constexpr Operator Slice{Op::kSlice};
inline constexpr Operator Softmax{Op::kSoftmax};
inline constexpr Operator Softplus{Op::kSoftplus};
inline constexpr Operator Split{Op::kSplit};
inline constexpr Operator Sqrt{Op::kSqrt};
inline constexpr Operator Sub{Op::kSub};
inline constexpr Operator Tanh{Op::kTanh};
inline constexpr Operator Transpose{Op::kTranspose};
inline constexpr Operator Unsqueeze{Op::kUnsqueeze};
inline constexpr Operator Where{Op::kWhere};
inline constexpr Operator Xor{Op::kXor};

inline Pattern operator+(const Pattern& a, const Pattern& b) { return Add(a, b); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return Sub(a, b); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return Mul(a, b); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return Div(a, b); }
inline Pattern operator-(const Pattern& a) { return Neg(a); }

// The values that one way of matching gives to the variables. False if there was none.
class Match {
 public:
  explicit operator bool() const { return is_found_; }

  // False for a variable of an alternative that was not taken. The others take only variables that it has.
  bool has(const Var& var) const { return Lookup(var) != nullptr; }
  const Value& operator[](const Var& var) const;
  // For a variable that is bound to a node's output.
  const Node& node(const Var& var) const;
  // For one that is a Scalar.
  double number(const Var& var) const;

 private:
  friend class Matcher;
  static constexpr size_t kMaxVars = 16;

  const Value* Lookup(const Var& var) const;

  std::array<std::pair<const Var*, const Value*>, kMaxVars> captures_;
  size_t count_ = 0;
  bool is_found_ = false;
};

// Every way in which a value, or a node's first output, matches. None for null.
std::vector<Match> Matches(const Pattern& pattern, const Value* value);
inline std::vector<Match> Matches(const Pattern& pattern, const Node& root) { return Matches(pattern, root.output(0)); }

// The first of them.
Match Find(const Pattern& pattern, const Value* value);
inline Match Find(const Pattern& pattern, const Node& root) { return Find(pattern, root.output(0)); }

}  // namespace whittle::m
