// The Reduce family.

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/error.h"
#include "core/ops/operands.h"
#include "core/ops/shapes.h"
#include "core/ops/views.h"

namespace whittle::ops {
namespace {

using enum kernels::MapCode;
using Flags = std::vector<bool>;

// On an empty input, ONNX Runtime overlooks noop_with_empty_axes, and the axes that are counted from the back.
bool IsMisreadWhenEmpty(const Node& node, const Flags& is_reduced) {
  const Ints axes = ListOf(node, "axes", 1).values.value_or(Ints());
  return !std::ranges::contains(is_reduced, true) || std::ranges::any_of(axes, [](int64_t axis) { return axis < 0; });
}

Inferred InferReduce(const Node& node) {
  const Shape* input = node.input(0)->shape();
  if (input == nullptr) return Gives(node, std::nullopt);
  const std::optional<Flags> is_reduced = WHITTLE_TRY(Reduce(node).MarkAxes(input->size()));
  if (!is_reduced) return Gives(node, Reduce(node).keeps_dims() ? OfRank(input->size()) : std::nullopt);
  if (Product(*input).Is(0) && IsMisreadWhenEmpty(node, *is_reduced)) return Gives(node, std::nullopt);
  Shape shape;
  for (size_t i = 0; i < input->size(); ++i) {
    if (!(*is_reduced)[i]) {
      shape.push_back((*input)[i]);
    } else if (Reduce(node).keeps_dims()) {
      shape.emplace_back(1);
    }
  }
  return Gives(node, std::move(shape));
}

// An input and the axes along which it is reduced.
struct Reduction {
  Array Apply(kernels::MapCode op, const Array& items) const { return builder.Reduce(op, items, is_reduced); }

  // The number of elements behind each result.
  int64_t extent() const {
    int64_t product = 1;
    for (size_t i = 0; i < x.rank(); ++i) product *= is_reduced[i] ? x.shape[i] : 1;
    return product;
  }

  // Makes a result broadcast against the input.
  Array WithUnitAxes(const Array& result) const {
    Ints shape = x.shape;
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = is_reduced[i] ? 1 : shape[i];
    return result.Reshaped(std::move(shape));
  }

  void Require(bool is_agreed) const {
    if (!is_agreed) builder.Refuse("runtimes differ on this reduction");
  }

  // Versions of the specification differ on whether reducing no axis still applies the operator's map.
  void RequireAnAxis() const { Require(std::ranges::contains(is_reduced, true)); }

  PlanBuilder& builder;
  Array x;
  Flags is_reduced;
};

Array Sum(const Reduction& r) { return r.Apply(kAdd, r.x); }
Array Prod(const Reduction& r) { return r.Apply(kMul, r.x); }

template <kernels::MapCode kCode>
Array Extreme(const Reduction& r) {
  r.Require(r.extent() > 0);
  return r.Apply(kCode, r.x);
}

Array Mean(const Reduction& r) {
  r.Require(r.extent() > 0);
  return r.builder.Map(kDiv, {Sum(r), r.builder.Number(static_cast<double>(r.extent()), r.x)});
}

Array L1(const Reduction& r) {
  r.RequireAnAxis();
  return r.Apply(kAdd, r.builder.Map(kAbs, {r.x}));
}

Array SumSquare(const Reduction& r) {
  r.RequireAnAxis();
  return r.Apply(kAdd, r.builder.Map(kMul, {r.x, r.x}));
}

Array L2(const Reduction& r) { return r.builder.Map(kSqrt, {SumSquare(r)}); }

Array LogSum(const Reduction& r) {
  r.RequireAnAxis();
  return r.builder.Map(kLog, {Sum(r)});
}

// Takes the largest item out first, so that no exponential overflows. An infinite one would give NaN.
Array LogSumExp(const Reduction& r) {
  PlanBuilder& builder = r.builder;
  const Array largest = Extreme<kMax>(r);
  const Array infinity = builder.Number(std::numeric_limits<double>::infinity(), r.x);
  const Array shift = builder.Map(
      kSelect, {builder.Map(kLess, {builder.Map(kAbs, {largest}), infinity}), largest, builder.Number(0, r.x)});
  const Array total = r.Apply(kAdd, builder.Map(kExp, {builder.Map(kSub, {r.x, r.WithUnitAxes(shift)})}));
  return builder.Map(kAdd, {builder.Map(kLog, {total}), shift});
}

template <Array (*kReduce)(const Reduction&)>
std::vector<Array> Evaluate(const Node& node, PlanBuilder& builder) {
  const Array x = builder.Widen(builder.Input(node, 0));
  const std::optional<Flags> is_reduced = Reduce(node).MarkAxes(x.rank()).value();
  if (!is_reduced) return {};
  const Array result = kReduce({.builder = builder, .x = x, .is_reduced = *is_reduced});
  // Where a narrow total overflows, some runtimes wrap and some saturate. The way back from double fails there.
  const DType dtype = node.input(0)->dtype();
  return {IsInteger(dtype) && BitWidth(dtype) < 64 ? builder.Convert(result, DType::kDouble) : result};
}

constexpr OpDef Row(Op op, std::string_view name, decltype(OpDef::evaluate) evaluate, Trait traits = {}) {
  return {.op = op,
          .name = name,
          .inputs = {1, 2},
          .attributes = {attr::Ints("axes"), attr::Flag("keepdims", true), attr::Flag("noop_with_empty_axes")},
          .traits = traits,
          .infer = InferReduce,
          .evaluate = evaluate,
          .axes = Axes::kReduce};
}

constexpr std::array kRows = {
    Row(kUnnamed, "ReduceL1", Evaluate<L1>, Trait::kAccumulates),
    Row(kUnnamed, "ReduceL2", Evaluate<L2>, Trait::kAccumulates | Trait::kSumsSquares),
    Row(kUnnamed, "ReduceLogSum", Evaluate<LogSum>, Trait::kAccumulates),
    Row(kUnnamed, "ReduceLogSumExp", Evaluate<LogSumExp>),
    Row(Op::kReduceMax, "ReduceMax", Evaluate<Extreme<kMax>>),
    Row(Op::kReduceMean, "ReduceMean", Evaluate<Mean>),
    Row(Op::kReduceMin, "ReduceMin", Evaluate<Extreme<kMin>>),
    Row(Op::kReduceProd, "ReduceProd", Evaluate<Prod>, Trait::kAccumulates),
    Row(Op::kReduceSum, "ReduceSum", Evaluate<Sum>, Trait::kAccumulates),
    Row(kUnnamed, "ReduceSumSquare", Evaluate<SumSquare>, Trait::kAccumulates | Trait::kSumsSquares),
};

}  // namespace

std::span<const OpDef> ReductionOps() { return kRows; }

}  // namespace whittle::ops
