// Operators that work element by element, with broadcasting.

#include <array>
#include <limits>

#include "core/base/error.h"
#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

using kernels::MapCode;
using enum kernels::MapCode;
using Arrays = std::vector<Array>;

Inferred Broadcasting(const Node& node, DType dtype) {
  Shape shape;
  for (const Value* input : node.inputs()) {
    if (input->shape() == nullptr) return Gives(dtype, std::nullopt);
    shape = WHITTLE_TRY(BroadcastShapes(shape, *input->shape()));
  }
  return Gives(dtype, std::move(shape));
}

Inferred InferLikeFirst(const Node& node) { return Broadcasting(node, node.input(0)->dtype()); }
Inferred InferWhere(const Node& node) { return Broadcasting(node, node.input(1)->dtype()); }
Inferred InferPredicate(const Node& node) { return Broadcasting(node, DType::kBool); }

Inferred ShapedLikeFirst(const Node& node, DType dtype) {
  const Shape* shape = node.input(0)->shape();
  return Gives(dtype, shape == nullptr ? std::nullopt : std::optional(*shape));
}

Inferred InferClip(const Node& node) { return ShapedLikeFirst(node, node.input(0)->dtype()); }
Inferred InferCastLike(const Node& node) { return ShapedLikeFirst(node, node.input(1)->dtype()); }
Inferred InferCast(const Node& node) {
  return ShapedLikeFirst(node, static_cast<DType>(node.attribute_or<int64_t>("to", 0)));
}

template <MapCode kCode>
Arrays Unary(const Node& node, Lowering& l) {
  return {l.Map(kCode, {l.Input(node, 0)})};
}

// Folds the inputs from the left. Runtimes add three or more in an order of their own.
template <MapCode kCode>
Arrays Chained(const Node& node, Lowering& l) {
  Array total = l.Input(node, 0);
  for (size_t i = 1; i < node.input_count(); ++i) total = l.Map(kCode, {total, l.Input(node, i)});
  if (node.input_count() > 2 && IsFloatingPoint(total.dtype)) l.MarkInexact();
  return {total};
}

template <MapCode kCode>
Arrays Swapped(const Node& node, Lowering& l) {
  return {l.Map(kCode, {l.Input(node, 1), l.Input(node, 0)})};
}

Array IsZero(Lowering& l, const Array& x) { return l.Map(kEqual, {x, l.Number(0, x)}); }

Arrays EvaluateNot(const Node& node, Lowering& l) { return {IsZero(l, l.Input(node, 0))}; }

Arrays EvaluateIsNaN(const Node& node, Lowering& l) {
  const Array x = l.Widen(l.Input(node, 0));
  return {IsZero(l, l.Map(kEqual, {x, x}))};
}

Arrays EvaluateIsInf(const Node& node, Lowering& l) {
  const Array x = l.Widen(l.Input(node, 0));
  const auto matches = [&](std::string_view attribute, double infinity) {
    // Nothing equals NaN.
    const bool detects = node.attribute_or<int64_t>(attribute, 1) != 0;
    return l.Map(kEqual, {x, l.Number(detects ? infinity : std::numeric_limits<double>::quiet_NaN(), x)});
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {l.Map(kAdd, {matches("detect_positive", kInfinity), matches("detect_negative", -kInfinity)})};
}

Arrays EvaluateReciprocal(const Node& node, Lowering& l) {
  const Array x = l.Input(node, 0);
  l.MarkInexact();
  return {l.Map(kDiv, {l.Number(1, x), x})};
}

Arrays EvaluateRelu(const Node& node, Lowering& l) {
  const Array x = l.Input(node, 0);
  return {l.Map(kMax, {l.Number(0, x), x})};
}

Arrays EvaluateMean(const Node& node, Lowering& l) {
  const Array sum = Chained<kAdd>(node, l).front();
  l.MarkInexact();
  return {l.Map(kDiv, {sum, l.Number(static_cast<double>(node.input_count()), sum)})};
}

Arrays EvaluateMod(const Node& node, Lowering& l) {
  return node.attribute_or<int64_t>("fmod", 0) != 0 ? Chained<kRemainder>(node, l) : Chained<kModulo>(node, l);
}

Arrays EvaluatePow(const Node& node, Lowering& l) {
  const Array base = l.Input(node, 0);
  const Array exponent = l.Input(node, 1);
  if (!IsFloatingPoint(base.dtype) || base.dtype == exponent.dtype) return {l.Map(kPow, {base, exponent})};
  return {l.Map(kPow, {l.Convert(base, DType::kDouble), l.Convert(exponent, DType::kDouble)})};
}

Arrays EvaluateBitShift(const Node& node, Lowering& l) {
  const Array x = l.Input(node, 0);
  const bool is_left = node.attribute_or<std::string>("direction", "") == "LEFT";
  return {l.Map(is_left ? kShiftLeft : kShiftRight, {x, l.Input(node, 1), l.Number(BitWidth(x.dtype), x)})};
}

Arrays EvaluateWhere(const Node& node, Lowering& l) {
  const Array chosen = l.Widen(l.Input(node, 1));
  // ONNX Runtime turns a chosen -0 into 0.
  if (IsFloatingPoint(chosen.dtype)) l.MarkSignOfZero();
  return {l.Map(kSelect, {l.Convert(l.Input(node, 0), chosen.dtype), chosen, l.Input(node, 2)})};
}

// A missing bound is the type's largest finite value, so it does clip an infinity.
Arrays EvaluateClip(const Node& node, Lowering& l) {
  Array x = l.Input(node, 0);
  const DType dtype = x.dtype;
  const auto clip = [&](MapCode code, std::string_view attribute, size_t slot, double sign) {
    if (node.input(slot) != nullptr) {
      x = l.Map(code, {x, l.Input(node, slot)});
    } else if (const auto* bound = node.attribute<float>(attribute)) {
      x = l.Map(code, {x, l.Number(*bound, x)});
    } else if (dtype == DType::kFloat || dtype == DType::kDouble) {
      const double most =
          dtype == DType::kFloat ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
      x = l.Map(code, {x, l.Number(sign * most, x)});
    } else if (IsFloatingPoint(dtype)) {
      l.Refuse("runtimes differ on the missing bound");
    }
  };
  clip(kMax, "min", 1, -1);
  clip(kMin, "max", 2, 1);
  return {x};
}

// The conversion itself happens to every evaluator's result.
Arrays EvaluateCast(const Node& node, Lowering& l) {
  const Array x = l.Input(node, 0);
  const bool is_quantized = BitWidth(x.dtype) <= 8 && x.dtype != DType::kBool && x.count() > kSmallElements;
  if (is_quantized && BitWidth(node.output(0)->dtype()) > 8) l.Refuse(kStaysQuantized);
  return {x};
}

constexpr Arity kOne = {1, 1};
constexpr Arity kTwo = {2, 2};
constexpr Arity kSome = {1, Arity::kAny};

constexpr OpDef Row(Op op, std::string_view name, int64_t first_opset, Arity inputs, decltype(OpDef::infer) infer,
                    decltype(OpDef::evaluate) evaluate, std::string_view attributes = "",
                    Axes axes = Axes::kBroadcast) {
  return {.op = op,
          .name = name,
          .first_opset = first_opset,
          .inputs = inputs,
          .attributes = attributes,
          .infer = infer,
          .evaluate = evaluate,
          .axes = axes};
}

constexpr std::array kRows = {
    Row(Op::kAbs, "Abs", 6, kOne, InferLikeFirst, Unary<kAbs>),
    Row(Op::kAcos, "Acos", 7, kOne, InferLikeFirst, Unary<kAcos>),
    Row(Op::kAcosh, "Acosh", 9, kOne, InferLikeFirst, Unary<kAcosh>),
    Row(Op::kAdd, "Add", 7, kTwo, InferLikeFirst, Chained<kAdd>),
    Row(Op::kAnd, "And", 7, kTwo, InferPredicate, Chained<kBitAnd>),
    Row(Op::kAsin, "Asin", 7, kOne, InferLikeFirst, Unary<kAsin>),
    Row(Op::kAsinh, "Asinh", 9, kOne, InferLikeFirst, Unary<kAsinh>),
    Row(Op::kAtan, "Atan", 7, kOne, InferLikeFirst, Unary<kAtan>),
    Row(Op::kAtanh, "Atanh", 9, kOne, InferLikeFirst, Unary<kAtanh>),
    Row(Op::kBitShift, "BitShift", 11, kTwo, InferLikeFirst, EvaluateBitShift, "direction"),
    Row(Op::kBitwiseAnd, "BitwiseAnd", 18, kTwo, InferLikeFirst, Chained<kBitAnd>),
    Row(Op::kBitwiseNot, "BitwiseNot", 18, kOne, InferLikeFirst, Unary<kBitNot>),
    Row(Op::kBitwiseOr, "BitwiseOr", 18, kTwo, InferLikeFirst, Chained<kBitOr>),
    Row(Op::kBitwiseXor, "BitwiseXor", 18, kTwo, InferLikeFirst, Chained<kBitXor>),
    Row(Op::kCast, "Cast", 6, kOne, InferCast, EvaluateCast, "round_mode saturate to"),
    Row(Op::kCastLike, "CastLike", 15, kTwo, InferCastLike, EvaluateCast, "round_mode saturate", Axes::kPointwise),
    Row(Op::kCeil, "Ceil", 6, kOne, InferLikeFirst, Unary<kCeil>),
    Row(Op::kClip, "Clip", 6, {1, 3}, InferClip, EvaluateClip, "max min", Axes::kPointwise),
    Row(Op::kCos, "Cos", 7, kOne, InferLikeFirst, Unary<kCos>),
    Row(Op::kCosh, "Cosh", 9, kOne, InferLikeFirst, Unary<kCosh>),
    Row(Op::kDiv, "Div", 7, kTwo, InferLikeFirst, Chained<kDiv>),
    Row(Op::kEqual, "Equal", 7, kTwo, InferPredicate, Chained<kEqual>),
    Row(Op::kErf, "Erf", 9, kOne, InferLikeFirst, Unary<kErf>),
    Row(Op::kExp, "Exp", 6, kOne, InferLikeFirst, Unary<kExp>),
    Row(Op::kFloor, "Floor", 6, kOne, InferLikeFirst, Unary<kFloor>),
    Row(Op::kGreater, "Greater", 7, kTwo, InferPredicate, Swapped<kLess>),
    Row(Op::kGreaterOrEqual, "GreaterOrEqual", 12, kTwo, InferPredicate, Swapped<kLessOrEqual>),
    Row(Op::kIsInf, "IsInf", 10, kOne, InferPredicate, EvaluateIsInf, "detect_negative detect_positive"),
    Row(Op::kIsNaN, "IsNaN", 9, kOne, InferPredicate, EvaluateIsNaN),
    Row(Op::kLess, "Less", 7, kTwo, InferPredicate, Chained<kLess>),
    Row(Op::kLessOrEqual, "LessOrEqual", 12, kTwo, InferPredicate, Chained<kLessOrEqual>),
    Row(Op::kLog, "Log", 6, kOne, InferLikeFirst, Unary<kLog>),
    Row(Op::kMax, "Max", 6, kSome, InferLikeFirst, Chained<kMax>),
    Row(Op::kMean, "Mean", 6, kSome, InferLikeFirst, EvaluateMean),
    Row(Op::kMin, "Min", 6, kSome, InferLikeFirst, Chained<kMin>),
    Row(Op::kMod, "Mod", 10, kTwo, InferLikeFirst, EvaluateMod, "fmod"),
    Row(Op::kMul, "Mul", 7, kTwo, InferLikeFirst, Chained<kMul>),
    Row(Op::kNeg, "Neg", 6, kOne, InferLikeFirst, Unary<kNeg>),
    Row(Op::kNot, "Not", 1, kOne, InferPredicate, EvaluateNot),
    Row(Op::kOr, "Or", 7, kTwo, InferPredicate, Chained<kBitOr>),
    Row(Op::kPow, "Pow", 7, kTwo, InferLikeFirst, EvaluatePow),
    Row(Op::kReciprocal, "Reciprocal", 6, kOne, InferLikeFirst, EvaluateReciprocal),
    Row(Op::kRelu, "Relu", 6, kOne, InferLikeFirst, EvaluateRelu),
    Row(Op::kRound, "Round", 11, kOne, InferLikeFirst, Unary<kRound>),
    Row(Op::kSigmoid, "Sigmoid", 6, kOne, InferLikeFirst, Unary<kSigmoid>),
    Row(Op::kSign, "Sign", 9, kOne, InferLikeFirst, Unary<kSign>),
    Row(Op::kSin, "Sin", 7, kOne, InferLikeFirst, Unary<kSin>),
    Row(Op::kSinh, "Sinh", 9, kOne, InferLikeFirst, Unary<kSinh>),
    Row(Op::kSqrt, "Sqrt", 6, kOne, InferLikeFirst, Unary<kSqrt>),
    Row(Op::kSub, "Sub", 7, kTwo, InferLikeFirst, Chained<kSub>),
    Row(Op::kSum, "Sum", 6, kSome, InferLikeFirst, Chained<kAdd>),
    Row(Op::kTan, "Tan", 7, kOne, InferLikeFirst, Unary<kTan>),
    Row(Op::kTanh, "Tanh", 6, kOne, InferLikeFirst, Unary<kTanh>),
    Row(Op::kWhere, "Where", 9, {3, 3}, InferWhere, EvaluateWhere),
    Row(Op::kXor, "Xor", 7, kTwo, InferPredicate, Chained<kBitXor>),
};

}  // namespace

std::span<const OpDef> ElementwiseOps() { return kRows; }

}  // namespace whittle::ops
