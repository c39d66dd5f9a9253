#include "core/rules/attention_masks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "core/ops/attributes.h"
#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/rewrite/ranges.h"

namespace whittle::rules {
namespace {

using enum Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Range {
  double magnitude() const { return std::max(-low, high); }

  double low = -kInfinity;
  double high = kInfinity;
};

Range Hull(const Range& a, const Range& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

// Both must be finite.
Range Combine(Op op, const Range& a, const Range& b) {
  if (op == kAdd) return {a.low + b.low, a.high + b.high};
  if (op == kSub) return {a.low - b.high, a.high - b.low};
  if (op != kMul) return Hull(a, b);
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

// An integer wraps, and a float rounds to infinity from half a step past its largest number.
Range InType(const Range& range, DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  if (IsInteger(dtype)) {
    const double half = std::ldexp(1, BitWidth(dtype) - 1);
    const Range whole = IsSignedInteger(dtype) ? Range{-half, half} : Range{0, 2 * half};
    return range.low >= whole.low && range.high < whole.high ? range : whole;
  }
  const double overflow = dtype == DType::kFloat16 ? 65520 : dtype == DType::kFloat ? 0x1.ffffffp127 : 0;
  return range.magnitude() < overflow ? range : Range();
}

// The operands whose elements a node moves, adds or multiplies. None if it does anything else.
std::vector<const Value*> SourcesOf(const Node& node) {
  constexpr std::array kCombines = {kAdd, kConcat, kMax, kMin, kMul, kSub};
  if (ops::HasTrait(node.op(), ops::Trait::kMovesData) || node.op() == kCast || node.op() == kNeg)
    return {node.input(0)};
  if (node.op() == kWhere) return {node.input(1), node.input(2)};
  if (node.op() == kScatterND && ops::Attributes(node).String("reduction") == "none")
    return {node.input(0), node.input(2)};
  return std::ranges::contains(kCombines, node.op()) ? node.inputs() : std::vector<const Value*>();
}

class RangeFinder {
 public:
  RangeFinder(Patch& patch, bool inputs_are_flags) : patch_(patch), inputs_are_flags_(inputs_are_flags) {}

  Range Of(const Value& value) {
    constexpr size_t kMaxValues = 128;
    const auto [entry, is_new] = known_.try_emplace(&value);
    if (!is_new) return entry->second;
    const bool is_followed = known_.size() <= kMaxValues && value.dtype() != DType::kBool;
    return known_[&value] = InType(is_followed ? Derive(value) : Range(), value.dtype());
  }

 private:
  Range Derive(const Value& value) {
    if (value.is_constant()) return OfConstant(value);
    const Node* node = value.producer();
    if (node == nullptr) return inputs_are_flags_ && IsInteger(value.dtype()) ? Range{0, 1} : Range();
    if (node->op() == kConstantOfShape) {
      const auto* fill = node->attribute<Tensor>("value");
      return fill == nullptr ? Range{0, 0} : OfConstant(patch_.Constant(*fill));
    }
    const Operation& operation = node->operation();
    if (operation.op_type == "Trilu" && operation.is_standard() && node->input(0) != nullptr)
      return Hull(Of(*node->input(0)), {0, 0});
    std::optional<Range> result;
    for (const Value* source : SourcesOf(*node)) {
      const Range range = Of(*source);
      if (std::isinf(range.magnitude())) return {};
      result = result ? Combine(node->op(), *result, range) : range;
    }
    return result && node->op() == kNeg ? Combine(kSub, {0, 0}, *result) : result.value_or(Range());
  }

  Range OfConstant(const Value& constant) {
    const Tensor* small = constant.small_contents();
    if (IsInteger(constant.dtype())) {
      const Ints ints = (small == nullptr ? std::nullopt : small->AsInts()).value_or(Ints());
      if (ints.empty()) return {};
      return {static_cast<double>(std::ranges::min(ints)), static_cast<double>(std::ranges::max(ints))};
    }
    const double magnitude = MagnitudeOf(patch_, constant);
    const auto doubles = (small == nullptr ? std::nullopt : small->AsDoubles()).value_or(std::vector<double>());
    if (std::isinf(magnitude)) return {};
    if (doubles.empty()) return {-magnitude, MagnitudeOf(patch_, patch_.Emit(kRelu, {&constant}))};
    return {std::ranges::min(doubles), std::ranges::max(doubles)};
  }

  Patch& patch_;
  bool inputs_are_flags_;
  std::unordered_map<const Value*, Range> known_;
};

}  // namespace

double MaskMagnitude(Patch& patch, const Value& mask, bool inputs_are_flags) {
  return RangeFinder(patch, inputs_are_flags).Of(mask).magnitude();
}

double MagnitudeBesideHidden(Patch& patch, const Value& mask, bool inputs_are_flags) {
  const Value* source = &mask;
  while (source->producer() != nullptr && ops::MovesData(*source->producer())) source = source->producer()->input(0);
  const Node* where = ops::ProducerIf(source, kWhere);
  if (where == nullptr) return MaskMagnitude(patch, mask, inputs_are_flags);
  const auto of = [&](const Value* choice) {
    return ops::FillOf(choice) == -kInfinity ? 0 : MaskMagnitude(patch, *choice, inputs_are_flags);
  };
  return std::max(of(where->input(1)), of(where->input(2)));
}

bool MasksMayCancel(Patch& patch, const Value& first, const Value& second, bool inputs_are_flags) {
  RangeFinder finder(patch, inputs_are_flags);
  const Range a = finder.Of(first);
  const Range b = finder.Of(second);
  const double cancelled = std::max({0.0, std::min(-a.low, b.high), std::min(a.high, -b.low)});
  return !IsModerateShift(cancelled, DType::kFloat);
}

}  // namespace whittle::rules
