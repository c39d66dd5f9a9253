#include "core/rules/reals.h"

#include <cmath>

#include "core/rules/matching.h"
#include "core/rules/ranges.h"

namespace whittle::rules {
namespace {

// No exporter spells one formula with a longer chain.
constexpr int kLongestChain = 6;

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
  const Node* node = depth < kLongestChain ? SoleProducer(&value) : nullptr;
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

std::optional<double> ScalarOperand(const Node& node, size_t slot) {
  const Value* operand = node.input(slot);
  const auto number = operand == nullptr || operand->contents() == nullptr || operand->contents()->count() != 1
                          ? std::nullopt
                          : FillOf(operand);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  const Shape* other = node.input(slot == 0 ? 1 : 0)->shape();
  return operand->shape()->size() <= (other == nullptr ? 0 : other->size()) ? number : std::nullopt;
}

std::pair<std::optional<double>, std::optional<double>> ClipBoundsOf(const Node& clip) {
  const auto bound = [&](std::string_view attribute, size_t slot) {
    const auto* number = clip.attribute<float>(attribute);
    return number != nullptr ? std::optional<double>(*number) : FillOf(clip.input(slot));
  };
  return {bound("min", 1), bound("max", 2)};
}

std::optional<Affine> AffineOf(const Node* node) {
  if (node == nullptr || node->output(0) == nullptr || !IsFloatingPoint(node->output(0)->dtype())) return std::nullopt;
  const Op op = node->op();
  if (op == Op::kNeg) return Affine{.x = node->input(0), .scale = -1};
  if (op != Op::kAdd && op != Op::kSub && op != Op::kMul && op != Op::kDiv) return std::nullopt;
  for (const size_t slot : {1, 0}) {
    const auto number = ScalarOperand(*node, slot);
    const Value* x = node->input(1 - slot);
    if (!number) continue;
    if (op == Op::kAdd) return Affine{.x = x, .shift = *number};
    if (op == Op::kSub) return slot == 1 ? Affine{.x = x, .shift = -*number} : Affine{x, -1, *number};
    // Zero times infinity is no zero.
    if (*number != 0 && op == Op::kMul) return Affine{.x = x, .scale = *number};
    if (*number != 0 && slot == 1) return Affine{.x = x, .scale = 1 / *number};
  }
  return std::nullopt;
}

std::optional<Affine> PeelOne(const Affine& form) {
  const auto inner = AffineOf(SoleProducer(form.x));
  if (!inner || !CanCompose(form, *inner)) return std::nullopt;
  return Affine{.x = inner->x, .scale = form.scale * inner->scale, .shift = form.scale * inner->shift + form.shift};
}

Affine Peel(Affine form) {
  for (int step = 0; step < kLongestChain; ++step) form = PeelOne(form).value_or(form);
  return form;
}

Affine PeelScales(Affine form) {
  for (int step = 0; step < kLongestChain; ++step) {
    const auto inner = PeelOne(form);
    if (!inner || inner->shift != form.shift) break;
    form = *inner;
  }
  return form;
}

std::optional<Cubic> PolynomialIn(const Value& x, const Value& value) { return Expand(x, value, 0); }

}  // namespace whittle::rules
