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
Inferred InferCast(const Node& node) { return ShapedLikeFirst(node, static_cast<DType>(Attributes(node).Int("to"))); }

template <MapCode kCode>
Arrays Unary(const Node& node, PlanBuilder& builder) {
  return {builder.Map(kCode, {builder.Input(node, 0)})};
}

// Folds the inputs from the left. Runtimes add three or more in an order of their own.
template <MapCode kCode>
Arrays Chained(const Node& node, PlanBuilder& builder) {
  Array total = builder.Input(node, 0);
  for (size_t i = 1; i < node.input_count(); ++i) total = builder.Map(kCode, {total, builder.Input(node, i)});
  if (node.input_count() > 2 && IsFloatingPoint(total.dtype)) builder.MarkInexact();
  return {total};
}

template <MapCode kCode>
Arrays Swapped(const Node& node, PlanBuilder& builder) {
  return {builder.Map(kCode, {builder.Input(node, 1), builder.Input(node, 0)})};
}

Array IsZero(PlanBuilder& builder, const Array& x) { return builder.Map(kEqual, {x, builder.Number(0, x)}); }

Arrays EvaluateNot(const Node& node, PlanBuilder& builder) { return {IsZero(builder, builder.Input(node, 0))}; }

Arrays EvaluateIsNaN(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Widen(builder.Input(node, 0));
  return {IsZero(builder, builder.Map(kEqual, {x, x}))};
}

Arrays EvaluateIsInf(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Widen(builder.Input(node, 0));
  const auto matches = [&](std::string_view attribute, double infinity) {
    // Nothing equals NaN.
    const bool detects = Attributes(node).Flag(attribute);
    return builder.Map(kEqual, {x, builder.Number(detects ? infinity : std::numeric_limits<double>::quiet_NaN(), x)});
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {builder.Map(kAdd, {matches("detect_positive", kInfinity), matches("detect_negative", -kInfinity)})};
}

Arrays EvaluateReciprocal(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Input(node, 0);
  builder.MarkInexact();
  return {builder.Map(kDiv, {builder.Number(1, x), x})};
}

Arrays EvaluateRelu(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Input(node, 0);
  return {builder.Map(kMax, {builder.Number(0, x), x})};
}

Arrays EvaluateMean(const Node& node, PlanBuilder& builder) {
  const Array sum = Chained<kAdd>(node, builder).front();
  builder.MarkInexact();
  return {builder.Map(kDiv, {sum, builder.Number(static_cast<double>(node.input_count()), sum)})};
}

Arrays EvaluateMod(const Node& node, PlanBuilder& builder) {
  return Attributes(node).Flag("fmod") ? Chained<kRemainder>(node, builder) : Chained<kModulo>(node, builder);
}

Arrays EvaluatePow(const Node& node, PlanBuilder& builder) {
  const Array base = builder.Input(node, 0);
  const Array exponent = builder.Input(node, 1);
  if (!IsFloatingPoint(base.dtype) || base.dtype == exponent.dtype) return {builder.Map(kPow, {base, exponent})};
  return {builder.Map(kPow, {builder.Convert(base, DType::kDouble), builder.Convert(exponent, DType::kDouble)})};
}

Arrays EvaluateBitShift(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Input(node, 0);
  const bool is_left = Attributes(node).String("direction") == "LEFT";
  return {builder.Map(is_left ? kShiftLeft : kShiftRight,
                      {x, builder.Input(node, 1), builder.Number(BitWidth(x.dtype), x)})};
}

Arrays EvaluateWhere(const Node& node, PlanBuilder& builder) {
  const Array chosen = builder.Widen(builder.Input(node, 1));
  // ONNX Runtime turns a chosen -0 into 0.
  if (IsFloatingPoint(chosen.dtype)) builder.MarkSignOfZero();
  return {
      builder.Map(kSelect, {builder.Convert(builder.Input(node, 0), chosen.dtype), chosen, builder.Input(node, 2)})};
}

// A missing bound is the type's largest finite value, so it does clip an infinity.
Arrays EvaluateClip(const Node& node, PlanBuilder& builder) {
  Array x = builder.Input(node, 0);
  const DType dtype = x.dtype;
  const auto clip = [&](MapCode code, std::string_view attribute, size_t slot, double sign) {
    if (node.input(slot) != nullptr) {
      x = builder.Map(code, {x, builder.Input(node, slot)});
    } else if (const auto* bound = node.attribute<float>(attribute)) {
      x = builder.Map(code, {x, builder.Number(*bound, x)});
    } else if (dtype == DType::kFloat || dtype == DType::kDouble) {
      const double max =
          dtype == DType::kFloat ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
      x = builder.Map(code, {x, builder.Number(sign * max, x)});
    } else if (IsFloatingPoint(dtype)) {
      builder.Refuse("runtimes differ on the missing bound");
    }
  };
  clip(kMax, "min", 1, -1);
  clip(kMin, "max", 2, 1);
  return {x};
}

// The conversion itself happens to every evaluator's result.
Arrays EvaluateCast(const Node& node, PlanBuilder& builder) { return {builder.Input(node, 0)}; }

constexpr Arity kOne = {1, 1};
constexpr Arity kTwo = {2, 2};
constexpr Arity kSome = {1, Arity::kAny};

constexpr OpDef Row(Op op, std::string_view name, int64_t first_opset, Arity inputs, decltype(OpDef::infer) infer,
                    decltype(OpDef::evaluate) evaluate, Trait traits = {}, const AttributeDefs& attributes = {},
                    Axes axes = Axes::kBroadcast) {
  return {.op = op,
          .name = name,
          .first_opset = first_opset,
          .inputs = inputs,
          .attributes = attributes,
          .traits = traits,
          .infer = infer,
          .evaluate = evaluate,
          .axes = axes};
}

constexpr std::array kRows = {
    Row(Op::kAbs, "Abs", 6, kOne, InferLikeFirst, Unary<kAbs>),
    Row(kUnnamed, "Acos", 7, kOne, InferLikeFirst, Unary<kAcos>),
    Row(kUnnamed, "Acosh", 9, kOne, InferLikeFirst, Unary<kAcosh>),
    Row(Op::kAdd, "Add", 7, kTwo, InferLikeFirst, Chained<kAdd>, Trait::kCommutative),
    Row(Op::kAnd, "And", 7, kTwo, InferPredicate, Chained<kBitAnd>, Trait::kCommutative),
    Row(kUnnamed, "Asin", 7, kOne, InferLikeFirst, Unary<kAsin>),
    Row(kUnnamed, "Asinh", 9, kOne, InferLikeFirst, Unary<kAsinh>),
    Row(Op::kAtan, "Atan", 7, kOne, InferLikeFirst, Unary<kAtan>, Trait::kSquashes),
    Row(kUnnamed, "Atanh", 9, kOne, InferLikeFirst, Unary<kAtanh>),
    Row(kUnnamed, "BitShift", 11, kTwo, InferLikeFirst, EvaluateBitShift, {}, {attr::String("direction")}),
    Row(kUnnamed, "BitwiseAnd", 18, kTwo, InferLikeFirst, Chained<kBitAnd>),
    Row(kUnnamed, "BitwiseNot", 18, kOne, InferLikeFirst, Unary<kBitNot>),
    Row(kUnnamed, "BitwiseOr", 18, kTwo, InferLikeFirst, Chained<kBitOr>),
    Row(kUnnamed, "BitwiseXor", 18, kTwo, InferLikeFirst, Chained<kBitXor>),
    Row(Op::kCast, "Cast", 6, kOne, InferCast, EvaluateCast, {},
        {attr::String("round_mode", "up"), attr::Int("saturate", 1), attr::Int("to")}),
    Row(Op::kCastLike, "CastLike", 15, kTwo, InferCastLike, EvaluateCast, {},
        {attr::String("round_mode", "up"), attr::Int("saturate", 1)}, Axes::kPointwise),
    Row(Op::kCeil, "Ceil", 6, kOne, InferLikeFirst, Unary<kCeil>, Trait::kOrdersValues),
    Row(Op::kClip, "Clip", 6, {1, 3}, InferClip, EvaluateClip, {}, {attr::Float("max"), attr::Float("min")},
        Axes::kPointwise),
    Row(Op::kCos, "Cos", 7, kOne, InferLikeFirst, Unary<kCos>, Trait::kInexact | Trait::kSquashes),
    Row(kUnnamed, "Cosh", 9, kOne, InferLikeFirst, Unary<kCosh>),
    Row(Op::kDiv, "Div", 7, kTwo, InferLikeFirst, Chained<kDiv>),
    Row(Op::kEqual, "Equal", 7, kTwo, InferPredicate, Chained<kEqual>, Trait::kCommutative | Trait::kOrdersValues),
    Row(Op::kErf, "Erf", 9, kOne, InferLikeFirst, Unary<kErf>, Trait::kInexact | Trait::kSquashes),
    Row(Op::kExp, "Exp", 6, kOne, InferLikeFirst, Unary<kExp>, Trait::kInexact),
    Row(Op::kFloor, "Floor", 6, kOne, InferLikeFirst, Unary<kFloor>, Trait::kOrdersValues),
    Row(Op::kGreater, "Greater", 7, kTwo, InferPredicate, Swapped<kLess>, Trait::kOrdersValues),
    Row(Op::kGreaterOrEqual, "GreaterOrEqual", 12, kTwo, InferPredicate, Swapped<kLessOrEqual>, Trait::kOrdersValues),
    Row(kUnnamed, "IsInf", 10, kOne, InferPredicate, EvaluateIsInf, {},
        {attr::Flag("detect_negative", true), attr::Flag("detect_positive", true)}),
    Row(Op::kIsNaN, "IsNaN", 9, kOne, InferPredicate, EvaluateIsNaN),
    Row(Op::kLess, "Less", 7, kTwo, InferPredicate, Chained<kLess>, Trait::kOrdersValues),
    Row(Op::kLessOrEqual, "LessOrEqual", 12, kTwo, InferPredicate, Chained<kLessOrEqual>, Trait::kOrdersValues),
    Row(Op::kLog, "Log", 6, kOne, InferLikeFirst, Unary<kLog>, Trait::kSquashes),
    Row(Op::kMax, "Max", 6, kSome, InferLikeFirst, Chained<kMax>),
    Row(Op::kMean, "Mean", 6, kSome, InferLikeFirst, EvaluateMean),
    Row(Op::kMin, "Min", 6, kSome, InferLikeFirst, Chained<kMin>),
    Row(Op::kMod, "Mod", 10, kTwo, InferLikeFirst, EvaluateMod, Trait::kOrdersValues, {attr::Flag("fmod")}),
    Row(Op::kMul, "Mul", 7, kTwo, InferLikeFirst, Chained<kMul>, Trait::kCommutative),
    Row(Op::kNeg, "Neg", 6, kOne, InferLikeFirst, Unary<kNeg>),
    Row(Op::kNot, "Not", 1, kOne, InferPredicate, EvaluateNot),
    Row(Op::kOr, "Or", 7, kTwo, InferPredicate, Chained<kBitOr>, Trait::kCommutative),
    Row(Op::kPow, "Pow", 7, kTwo, InferLikeFirst, EvaluatePow),
    Row(Op::kReciprocal, "Reciprocal", 6, kOne, InferLikeFirst, EvaluateReciprocal),
    Row(Op::kRelu, "Relu", 6, kOne, InferLikeFirst, EvaluateRelu),
    Row(Op::kRound, "Round", 11, kOne, InferLikeFirst, Unary<kRound>, Trait::kOrdersValues),
    Row(Op::kSigmoid, "Sigmoid", 6, kOne, InferLikeFirst, Unary<kSigmoid>, Trait::kInexact | Trait::kSquashes),
    Row(Op::kSign, "Sign", 9, kOne, InferLikeFirst, Unary<kSign>, Trait::kOrdersValues | Trait::kSquashes),
    Row(Op::kSin, "Sin", 7, kOne, InferLikeFirst, Unary<kSin>, Trait::kInexact | Trait::kSquashes),
    Row(kUnnamed, "Sinh", 9, kOne, InferLikeFirst, Unary<kSinh>),
    Row(Op::kSqrt, "Sqrt", 6, kOne, InferLikeFirst, Unary<kSqrt>),
    Row(Op::kSub, "Sub", 7, kTwo, InferLikeFirst, Chained<kSub>),
    Row(kUnnamed, "Sum", 6, kSome, InferLikeFirst, Chained<kAdd>),
    Row(kUnnamed, "Tan", 7, kOne, InferLikeFirst, Unary<kTan>),
    Row(Op::kTanh, "Tanh", 6, kOne, InferLikeFirst, Unary<kTanh>, Trait::kInexact | Trait::kSquashes),
    Row(Op::kWhere, "Where", 9, {3, 3}, InferWhere, EvaluateWhere, Trait::kSelects),
    Row(Op::kXor, "Xor", 7, kTwo, InferPredicate, Chained<kBitXor>, Trait::kCommutative),
};

}  // namespace

std::span<const OpDef> ElementwiseOps() { return kRows; }

}  // namespace whittle::ops
