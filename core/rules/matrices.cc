// Gemm, and other spellings of a matrix product.

#include <cctype>
#include <ranges>

#include "core/ops/elements.h"
#include "core/rewrite/builders.h"
#include "core/rules/matching.h"
#include "core/rules/reals.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

bool IsPlainProduct(const Node& product) {
  return HasRank(product.input(0), 2) && HasRank(product.input(1), 2) && IsLayerType(product.output(0)->dtype()) &&
         !product.output(0)->is_constant();
}

// Quantizers of weights take MatMul and not Gemm. A head that sees one row for each item of the batch is let go.
bool IsWantedAsMatMul(const Patch& patch, const Node& product) {
  const Value& weight = *product.input(1);
  if (ops::ProducerIf(&weight, Op::kDequantizeLinear) != nullptr) return true;
  if (!IsParameter(&weight) || weight.type().static_shape().and_then(CountElements).value_or(0) <= kSmallElements)
    return false;
  const auto inputs = patch.main_graph().inputs();
  const Shape* first = inputs.empty() ? nullptr : inputs.front()->shape();
  return first == nullptr || first->empty() || !ProvablyEqual(first->front(), product.input(0)->shape()->front());
}

bool BroadcastsOneWay(const Value& bias, const Shape& result) {
  const Shape* shape = bias.shape();
  return shape != nullptr && shape->size() <= result.size() &&
         std::ranges::equal(*shape, std::span(result).last(shape->size()),
                            [](const Dim& own, const Dim& size) { return own.Is(1) || ProvablyEqual(own, size); });
}

// MatMul(a, b) + c => Gemm(a, b, c)
Outcome FuseGemm(const Node& root, Patch& patch) {
  patch.MarkAsOrtFusion();
  for (const size_t slot : {0, 1}) {
    const Node* product = SoleProducer(root.input(slot));
    if (product == nullptr || (product->op() != Op::kMatMul && product->op() != Op::kGemm) ||
        product->input(2) != nullptr || !IsPlainProduct(*product) || !HasRank(product->output(0), 2))
      continue;
    const Value* bias = root.input(1 - slot);
    if (!BroadcastsOneWay(*bias, *product->output(0)->shape())) return Decline("the bias may broadcast the product");
    if (product->op() == Op::kGemm) return patch.Replace(Draft(patch, *product).SetInput(2, bias).Unset("beta").Emit());
    if (IsWantedAsMatMul(patch, *product)) return Decline("quantizers look for a MatMul with this weight");
    return patch.Replace(patch.Emit(Op::kGemm, {product->input(0), product->input(1), bias}));
  }
  return NoMatch();
}

// Gemm(Transpose(a), b) => Gemm(a, b, transA), and the same for b and for a MatMul of matrices
Outcome TransposeInGemm(const Node& root, Patch& patch) {
  patch.MarkAsOrtFusion();
  for (const size_t slot : {0, 1}) {
    const Node* transpose = SoleProducerIf(root.input(slot), Op::kTranspose);
    if (transpose == nullptr || !IsPlainProduct(root) || ops::PermutationOf(*transpose) != Ints{1, 0} ||
        root.input(slot)->is_constant() || ops::ProducerIf(transpose->input(0), Op::kDequantizeLinear) != nullptr)
      continue;
    const std::string flag = slot == 0 ? "transA" : "transB";
    const int64_t is_transposed = root.attribute_or<int64_t>(flag, 0) == 0 ? 1 : 0;
    std::vector<const Value*> inputs = root.inputs();
    inputs[slot] = transpose->input(0);
    if (root.op() == Op::kGemm)
      return patch.Replace(Draft(patch, root).SetInputs(inputs).Set(flag, is_transposed).Emit());
    if (!GemmBiasIsOptional(root.opset())) return NoMatch();
    if (IsWantedAsMatMul(patch, root)) return Decline("quantizers look for a MatMul with this weight");
    return patch.Replace(patch.Emit(Op::kGemm, inputs, {{flag, is_transposed}}));
  }
  return NoMatch();
}

// The terms of an equation, its result last. Nothing unless each is letters, none of them twice.
std::vector<std::string> TermsOf(std::string equation) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) return {};
  std::vector<std::string> terms;
  for (const auto term : std::views::split(equation.replace(arrow, 2, ","), ','))
    terms.emplace_back(term.begin(), term.end());
  const auto is_plain = [](const std::string& term) {
    return std::ranges::all_of(term, [&](char c) {
      return std::isalpha(static_cast<unsigned char>(c)) != 0 && std::ranges::count(term, c) == 1;
    });
  };
  return std::ranges::all_of(terms, is_plain) ? terms : std::vector<std::string>();
}

// Einsum("bij,bjk->bik") => MatMul, and Einsum("ij->ji") => Transpose
Outcome ReplaceEinsum(const Node& root, Patch& patch) {
  const std::vector<std::string> terms = TermsOf(root.attribute_or<std::string>("equation", ""));
  if (terms.size() != root.input_count() + 1 || terms.size() > 3) return NoMatch();
  for (size_t slot = 0; slot < root.input_count(); ++slot) {
    if (!HasRank(root.input(slot), terms[slot].size()) || terms[slot].size() < 2) return NoMatch();
  }
  const std::string& a = terms.front();
  const std::string& result = terms.back();
  if (terms.size() == 2) {
    if (!std::ranges::is_permutation(a, result)) return NoMatch();
    const Ints perm(std::from_range, std::views::transform(result, [&](char c) { return a.find(c); }));
    return patch.Replace(EmitTranspose(patch, *root.input(0), perm));
  }
  const std::string& b = terms[1];
  const std::string batch = a.substr(0, a.size() - 2);
  const bool is_product = batch.ends_with(b.substr(0, b.size() - 2)) && b.end()[-2] == a.back() &&
                          result == a.substr(0, a.size() - 1) + b.back();
  if (!is_product || !IsFloatingPoint(root.input(0)->dtype())) return NoMatch();
  if (!ProvablyEqual(root.input(0)->shape()->back(), root.input(1)->shape()->end()[-2]))
    return Decline("the summed axis may broadcast");
  return patch.Replace(patch.Emit(Op::kMatMul, root.inputs()));
}

// Reshape(Transpose(Reshape(x, [-1, rows, columns])), [batch..., columns, rows]) => Transpose(x)
// Each Reshape could misread a size of 0. But with no rows the second copies an axis that is not there, and fails.
Outcome TransposeInPlace(const Node& root, Patch& patch) {
  const Node* transpose = SoleProducerIf(root.input(0), Op::kTranspose);
  const Node* flatten = transpose == nullptr ? nullptr : SoleProducerIf(transpose->input(0), Op::kReshape);
  const Shape* shape = flatten == nullptr ? nullptr : flatten->input(0)->shape();
  if (shape == nullptr || shape->size() < 4 || ops::PermutationOf(*transpose) != Ints{0, 2, 1}) return NoMatch();
  const size_t rank = shape->size();
  Shape swapped = *shape;
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  const Shape stack = ops::ElementsOf(flatten->input(1)).value_or(Shape());
  if (!ProvablyEqual(stack, Shape{-1, swapped[rank - 1], swapped[rank - 2]}) ||
      !ProvablyEqual(ops::ElementsOf(root.input(1)).value_or(Shape()), swapped))
    return NoMatch();
  if (!ProvablyAtLeast(Product(std::span(swapped).subspan(1, rank - 2)), 1))
    return Decline("a size may be 0; try --dim");
  Ints perm = ops::AllAxes(rank);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return patch.Replace(EmitTranspose(patch, *flatten->input(0), perm));
}

}  // namespace

std::vector<Rule> Matrices() {
  constexpr Numerics kRounds = Numerics::kRounding;
  return {
      {.name = "fuse-gemm",
       .description = "A product of two matrices takes in the Add after it",
       .roots = {Op::kAdd},
       .numerics = kRounds,
       .apply = FuseGemm},
      {.name = "transpose-in-gemm",
       .description = "A product of two matrices takes in a Transpose before it",
       .roots = {Op::kGemm, Op::kMatMul},
       .numerics = kRounds,
       .apply = TransposeInGemm},
      {.name = "replace-einsum",
       .description = "An Einsum that is just a MatMul or a Transpose becomes that",
       .roots = {Op::kEinsum},
       .numerics = kRounds,
       .apply = ReplaceEinsum},
      {.name = "transpose-in-place",
       .description = "Matrices are transposed where they are, in place of being stacked for it",
       .roots = {Op::kReshape},
       .apply = TransposeInPlace},
  };
}

}  // namespace whittle::rules
