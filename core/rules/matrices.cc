// Gemm, and other spellings of a matrix product.

#include <cctype>
#include <ranges>

#include "core/api/precision.h"
#include "core/ops/attributes.h"
#include "core/ops/elements.h"
#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/normal_forms.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

constexpr Refusal kQuantizersWantMatMul = "quantizers look for a MatMul with this weight";

bool IsPlainProduct(const Node& product) {
  return HasRank(product.input(0), 2) && HasRank(product.input(1), 2) && IsLayerType(product.output(0)->dtype()) &&
         !product.output(0)->is_constant();
}

// The first dimension of the model's inputs. One with a single row may be a setting, and one with a default a weight.
bool IsBatchSize(const Graph& graph, const Dim& size) {
  bool is_seen = false;
  for (const Value* input : graph.inputs()) {
    if (input->shape() == nullptr || input->shape()->empty() || IsOverridable(input)) continue;
    const Dim& first = input->shape()->front();
    if (!ProvablyEqual(first, size) && !first.Is(1)) return false;
    is_seen |= ProvablyEqual(first, size);
  }
  return is_seen;
}

// Quantizers of weights take MatMul and not Gemm. A head that sees one row for each item of the batch is let go.
bool IsWantedAsMatMul(const Patch& patch, const Node& product) {
  const Value& weight = *product.input(1);
  if (ops::ProducerIf(&weight, Op::kDequantizeLinear) != nullptr) return true;
  if (!IsParameter(&weight) || weight.type().static_shape().and_then(CountElements).value_or(0) <= kSmallElements)
    return false;
  return !IsBatchSize(patch.main_graph(), product.input(0)->shape()->front());
}

bool BroadcastsOneWay(const Value& bias, const Shape& result) {
  const Shape* shape = bias.shape();
  return shape != nullptr && shape->size() <= result.size() &&
         std::ranges::equal(*shape, std::span(result).last(shape->size()),
                            [](const Dim& own, const Dim& size) { return own.Is(1) || ProvablyEqual(own, size); });
}

// MatMul(a, b) + c => Gemm(a, b, c)
Outcome FuseGemm(const Node& root, Patch& patch) {
  static const m::Var a, b, c, ab;
  static const m::Pattern pattern = m::OneUse(m::Bind(ab, m::AnyOf({m::MatMul(a, b), m::Gemm(a, b)}))) + c;
  patch.MarkAsOrtFusion();
  for (const m::Match& at : m::Matches(pattern, root)) {
    const Node& product = at.node(ab);
    if (ops::Gemm(product).c() != nullptr || !IsPlainProduct(product) || !HasRank(&at[ab], 2)) continue;
    if (!BroadcastsOneWay(at[c], *at[ab].shape())) return Decline("the bias may broadcast the product");
    if (Narrows(patch.options()) && !(at[c].is_constant() && HasRank(&at[c], 1)))
      return Decline("under --dtype, the sum may need float32 where the product does not");
    if (product.op() == Op::kGemm)
      return patch.Replace(NodeBuilder(patch, product).SetInput(2, &at[c]).Unset("beta").Emit());
    if (IsWantedAsMatMul(patch, product)) return Decline(kQuantizersWantMatMul);
    return patch.Replace(patch.Emit(Op::kGemm, {&at[a], &at[b], &at[c]}));
  }
  return NoMatch();
}

// Gemm(Transpose(a), b) => Gemm(a, b, transA), and the same for b and for a MatMul of matrices
Outcome TransposeInGemm(const Node& root, Patch& patch) {
  static const m::Var x, transposed;
  static const m::Pattern factor = m::Dynamic(m::OneUse(m::Bind(transposed, m::Transpose(x))));
  static const m::Pattern pattern = m::EitherOrder(m::AnyOp(factor, m::Any()));
  patch.MarkAsOrtFusion();
  for (const m::Match& at : m::Matches(pattern, root)) {
    if (!IsPlainProduct(root) || ops::PermutationOf(at.node(transposed)) != Ints{1, 0} ||
        ops::ProducerIf(&at[x], Op::kDequantizeLinear) != nullptr)
      continue;
    const ops::Gemm gemm(root);
    const bool is_a = &gemm.a() == &at[transposed];
    const Attribute flag{.name = is_a ? "transA" : "transB",
                         .value = int64_t{(is_a ? gemm.transposes_a() : gemm.transposes_b()) ? 0 : 1}};
    std::vector<const Value*> inputs = root.inputs();
    inputs[is_a ? 0 : 1] = &at[x];
    if (root.op() == Op::kGemm)
      return patch.Replace(NodeBuilder(patch, root).SetInputs(inputs).Set(flag.name, flag.value).Emit());
    if (!GemmBiasIsOptional(root.opset())) return NoMatch();
    if (IsWantedAsMatMul(patch, root)) return Decline(kQuantizersWantMatMul);
    return patch.Replace(patch.Emit(Op::kGemm, inputs, {flag}));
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
  const std::vector<std::string> terms = TermsOf(std::string(ops::Attributes(root).String("equation")));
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
  static const m::Var x, stack_shape, transpose, result_shape;
  static const m::Pattern stacked = m::OneUse(m::Reshape(x, stack_shape));
  static const m::Pattern pattern = m::Reshape(m::OneUse(m::Bind(transpose, m::Transpose(stacked))), result_shape);
  const m::Match at = m::Find(pattern, root);
  const Shape* shape = at ? at[x].shape() : nullptr;
  if (shape == nullptr || shape->size() < 4 || ops::PermutationOf(at.node(transpose)) != Ints{0, 2, 1})
    return NoMatch();
  const size_t rank = shape->size();
  Shape swapped = *shape;
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  const Shape stack = ops::ElementsOf(&at[stack_shape]).value_or(Shape());
  if (!ProvablyEqual(stack, Shape{-1, swapped[rank - 1], swapped[rank - 2]}) ||
      !ProvablyEqual(ops::ElementsOf(&at[result_shape]).value_or(Shape()), swapped))
    return NoMatch();
  if (!ProvablyAtLeast(Product(std::span(swapped).subspan(1, rank - 2)), 1))
    return Decline("a size may be 0", Remedy::kDim);
  Ints perm = ops::AllAxes(rank);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return patch.Replace(EmitTranspose(patch, at[x], perm));
}

}  // namespace

std::vector<Rule> Matrices() {
  using enum Exactness;
  using enum Op;
  return {
      {"fuse-gemm", "A product of two matrices takes in the Add after it", {kAdd}, kRounding, FuseGemm},
      {"transpose-in-gemm",
       "A product of two matrices takes in a Transpose before it",
       {kGemm, kMatMul},
       kRounding,
       TransposeInGemm},
      {"replace-einsum",
       "An Einsum that is just a MatMul or a Transpose becomes that",
       {kEinsum},
       kRounding,
       ReplaceEinsum},
      {"transpose-in-place",
       "Matrices are transposed where they are, in place of being stacked for it",
       {kReshape},
       kBitExact,
       TransposeInPlace},
  };
}

}  // namespace whittle::rules
