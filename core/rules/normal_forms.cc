#include "core/rules/normal_forms.h"

#include <cmath>

#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rewrite/ranges.h"

namespace whittle::rules {
namespace {

// No exporter writes one formula with a longer chain.
constexpr int kMaxChainLength = 6;

// Whether outer(inner(x)) may be computed as one line.
bool CanCompose(const Affine& outer, const Affine& inner) {
  const DType dtype = outer.x->dtype();
  return IsModerateScale(inner.scale, dtype) && IsModerateShift(inner.shift, dtype) &&
         (inner.shift == 0 || CanMergeShifts(outer.scale * inner.shift, outer.shift, dtype));
}

std::optional<Cubic> Times(const std::optional<Cubic>& a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  Cubic product{};
  for (size_t i = 0; i < product.size(); ++i) {
    for (size_t j = 0; j < product.size(); ++j) {
      const double term = a->at(i) * b->at(j);
      if (i + j >= product.size() && term != 0) return std::nullopt;
      if (term != 0) product.at(i + j) += term;
    }
  }
  return product;
}

std::optional<Cubic> Expand(const Value& x, const Value& value, int depth) {
  if (&value == &x) return Cubic{0, 1};
  const Node* node = depth < kMaxChainLength ? SoleProducer(&value) : nullptr;
  if (node == nullptr) return std::nullopt;
  const auto operand = [&](size_t slot) { return Expand(x, *node->input(slot), depth + 1); };
  if (const auto affine = AffineOf(node)) {
    auto scaled = Times(Expand(x, *affine->x, depth + 1), Cubic{affine->scale});
    if (!scaled || !CanCompose({.x = &value}, *affine) ||
        !CanMergeShifts(scaled->front(), affine->shift, value.dtype()))
      return std::nullopt;
    scaled->front() += affine->shift;
    return scaled;
  }
  if (node->op() == Op::kMul) return Times(operand(0), operand(1));
  if (node->op() == Op::kPow) {
    const auto base = operand(0);
    const auto power = ScalarOperand(*node, 1);
    return power == 2 ? Times(base, base) : power == 3 ? Times(Times(base, base), base) : std::nullopt;
  }
  auto sum = node->op() == Op::kAdd ? operand(0) : std::nullopt;
  const auto other = sum ? operand(1) : std::nullopt;
  if (!sum || !other) return std::nullopt;
  // Terms that cancel give NaN for an infinity.
  for (size_t power = 1; power < sum->size(); ++power) {
    if (sum->at(power) * other->at(power) < 0) return std::nullopt;
  }
  std::ranges::transform(*sum, *other, sum->begin(), std::plus());
  return sum;
}

}  // namespace

bool IsNear(double a, double b, DType dtype) {
  return std::abs(a - b) <= (dtype == DType::kFloat16 ? 1.5e-3 : 1e-6) * std::abs(b);
}

std::optional<Affine> AffineOf(const Node* node) {
  if (node == nullptr || node->output(0) == nullptr || !IsFloatingPoint(node->output(0)->dtype())) return std::nullopt;
  static const m::Var x, number;
  static const m::Pattern c = m::Scalar(number);
  static const m::Pattern pattern = m::AnyOf({x * c, x + c, x / c, x - c, c - x, -x});
  for (const m::Match& at : m::Matches(pattern, *node)) {
    const double constant = at.has(number) ? at.number(number) : 0;
    switch (node->op()) {
      case Op::kAdd:
        return Affine{.x = &at[x], .shift = constant};
      case Op::kSub:
        return &at[x] == node->input(0) ? Affine{.x = &at[x], .shift = -constant} : Affine{&at[x], -1, constant};
      case Op::kNeg:
        return Affine{.x = &at[x], .scale = -1};
      default:
        // Zero times infinity is no zero.
        if (constant != 0) return Affine{.x = &at[x], .scale = node->op() == Op::kMul ? constant : 1 / constant};
    }
  }
  return std::nullopt;
}

std::optional<Affine> PeelOne(const Affine& form) {
  const auto inner = AffineOf(SoleProducer(form.x));
  if (!inner || !CanCompose(form, *inner)) return std::nullopt;
  return Affine{.x = inner->x, .scale = form.scale * inner->scale, .shift = form.scale * inner->shift + form.shift};
}

Affine Peel(Affine form) {
  for (int step = 0; step < kMaxChainLength; ++step) form = PeelOne(form).value_or(form);
  return form;
}

Affine PeelScales(Affine form) {
  for (int step = 0; step < kMaxChainLength; ++step) {
    const auto inner = PeelOne(form);
    if (!inner || inner->shift != form.shift) break;
    form = *inner;
  }
  return form;
}

std::optional<Cubic> PolynomialIn(const Value& x, const Value& value) { return Expand(x, value, 0); }

}  // namespace whittle::rules
