// Matrix products.

#include <array>

#include "core/base/error.h"
#include "core/ops/shapes.h"
#include "core/ops/views.h"

namespace whittle::ops {
namespace {

using Arrays = std::vector<Array>;

std::unexpected<std::string> Mismatch(const Shape& a, const Shape& b) {
  return std::unexpected("it cannot multiply " + ToString(a) + " by " + ToString(b));
}

Inferred InferMatMul(const Node& node) {
  if (node.input(0)->shape() == nullptr || node.input(1)->shape() == nullptr) return Gives(node, std::nullopt);
  const Shape& a = *node.input(0)->shape();
  const Shape& b = *node.input(1)->shape();
  if (a.empty() || b.empty() || ProvablyDifferent(a.back(), b.size() > 1 ? b.end()[-2] : b.back()))
    return Mismatch(a, b);
  return Gives(node, WHITTLE_TRY(ProductShape(a, b)));
}

Equalities MatMulEqualities(const Node& node) {
  const Shape* a = node.input(0)->shape();
  const Shape* b = node.input(1)->shape();
  if (a == nullptr || b == nullptr) return {};
  return {{a->back(), b->size() > 1 ? b->end()[-2] : b->back()}};
}

Arrays EvaluateMatMul(const Node& node, PlanBuilder& builder) {
  const Array a = builder.Input(node, 0);
  const Array b = builder.Input(node, 1);
  return {
      builder.MatMul(a.rank() == 1 ? a.Reshaped({1, a.count()}) : a, b.rank() == 1 ? b.Reshaped({b.count(), 1}) : b)};
}

bool IsTransposed(const Node& gemm, size_t slot) {
  return slot == 0 ? Gemm(gemm).transposes_a() : Gemm(gemm).transposes_b();
}

Inferred InferGemm(const Node& node) {
  std::array<Shape, 2> factors;
  for (size_t slot = 0; slot < factors.size(); ++slot) {
    Shape& factor = factors.at(slot);
    factor = node.input(slot)->shape() != nullptr ? *node.input(slot)->shape() : Shape(2);
    if (factor.size() != 2) return std::unexpected("a factor is no matrix");
    if (IsTransposed(node, slot)) std::swap(factor[0], factor[1]);
  }
  const auto& [a, b] = factors;
  if (ProvablyDifferent(a[1], b[0])) return Mismatch(a, b);
  return Gives(node, Shape{a[0], b[1]});
}

Arrays EvaluateGemm(const Node& node, PlanBuilder& builder) {
  const auto factor = [&](size_t slot) {
    return IsTransposed(node, slot) ? builder.Transpose(builder.Input(node, slot), {1, 0}) : builder.Input(node, slot);
  };
  const auto scaled = [&](const Array& array, float scale) {
    if (scale == 1) return array;
    if (!IsFloatingPoint(array.dtype)) builder.Refuse("runtimes differ on scaling an integer product");
    return builder.Map(kernels::kMul, {array, builder.Number(scale, array)});
  };
  const Array a = factor(0);
  const Array product = scaled(builder.MatMul(a, factor(1)), Gemm(node).alpha());
  const float beta = Gemm(node).beta();
  if (node.input(2) == nullptr || beta == 0) return {product};
  return {builder.Map(kernels::kAdd, {product, scaled(builder.Input(node, 2), beta)})};
}

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kEinsum,
     .name = "Einsum",
     .first_opset = 12,
     .inputs = {1, Arity::kAny},
     .attributes = {attr::String("equation")},
     .traits = Trait::kInexact | Trait::kQuadratic | Trait::kProduct},
    {.op = Op::kGemm,
     .name = "Gemm",
     .first_opset = 7,
     .inputs = {2, 3},
     .attributes = {attr::Float("alpha", 1), attr::Float("beta", 1), attr::Flag("transA"), attr::Flag("transB")},
     .traits = Trait::kInexact | Trait::kProduct,
     .infer = InferGemm,
     .evaluate = EvaluateGemm},
    {.op = Op::kMatMul,
     .name = "MatMul",
     .inputs = {2, 2},
     .traits = Trait::kInexact | Trait::kProduct,
     .infer = InferMatMul,
     .evaluate = EvaluateMatMul,
     .equalities = MatMulEqualities,
     .axes = Axes::kMatMul},
});

}  // namespace

std::span<const OpDef> MatrixOps() { return kRows; }

}  // namespace whittle::ops
