#include "core/convert/rescale.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace whittle::convert {
namespace {

// For the two factors and the bias. The last is the sum of the others, and that of the result too.
using Exponents = std::array<int, 3>;

bool IsBilinear(const Node& node) {
  return node.op() == Op::kMatMul || node.op() == Op::kGemm || node.op() == Op::kConv ||
         node.op() == Op::kConvTranspose;
}

bool IsOwnConstant(const Value& value) {
  return value.role() == Value::Role::kConstant && value.has_one_use() && !value.is_pinned();
}

Magnitudes Scaled(Magnitudes magnitudes, int exponent) {
  magnitudes.largest = std::ldexp(magnitudes.largest, exponent);
  magnitudes.smallest = std::ldexp(magnitudes.smallest, exponent);
  magnitudes.sum = std::ldexp(magnitudes.sum, exponent);
  return magnitudes;
}

class Rescaler {
 public:
  Rescaler(Model& model, DType half, ValueRanges& ranges, WeightCaster& caster)
      : model_(model), half_(half), ranges_(ranges), caster_(caster) {}

  // Nothing if the product fits as it is, or at no scale.
  std::optional<Exponents> Choose(const Node& product) const {
    const Value& a = *product.input(0);
    const Value& b = *product.input(1);
    const Value& result = *product.output(0);
    if (ranges_.Of(a) == nullptr || ranges_.Of(b) == nullptr || ranges_.Of(result) == nullptr) return std::nullopt;
    const Exponents own = {ExponentToFit(a, 0), ExponentToFit(b, 0)};
    const int rest = ExponentToFit(result, own[0] + own[1]);
    if (own == Exponents() && rest == 0) return std::nullopt;
    // A constant takes its factor for nothing.
    for (const size_t slot : IsOwnConstant(b) ? std::array{1, 0} : std::array{0, 1}) {
      Exponents exponents = own;
      exponents.at(slot) += rest;
      exponents[2] = exponents[0] + exponents[1];
      if (Suits(product, exponents)) return exponents;
    }
    return std::nullopt;
  }

  Result<> Apply(const Node& product, const Exponents& exponents) {
    const std::vector<const Value*> old_inputs = product.inputs();
    std::vector<const Value*> inputs = old_inputs;
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (inputs[slot] != nullptr) inputs[slot] = WHITTLE_TRY(ScaleOperand(*inputs[slot], exponents.at(slot), product));
    }
    model_.ReplaceOperation(product, product.operation(), inputs);
    for (const Value* old : old_inputs) {
      if (old != nullptr && old->role() == Value::Role::kConstant && !old->is_needed()) model_.Erase(*old);
    }
    const Value& result = *product.output(0);
    if (exponents[2] == 0) return {};
    ranges_.Set(result, Scaled(*ranges_.Of(result), exponents[2]));
    const Value& restored = InsertMul(result, -exponents[2], *product.next());
    const std::vector<const Value*> factors = restored.producer()->inputs();
    model_.ReplaceUses(result, restored);
    model_.ReplaceOperation(*restored.producer(), restored.producer()->operation(), factors);
    return {};
  }

 private:
  // What must be added to `exponent` for the value to fit: the least that brings it well inside the range.
  // A large one pays with its small elements, and a tiny one with the room that other inputs may need.
  int ExponentToFit(const Value& value, int exponent) const {
    const double largest = std::ldexp(double{ranges_.Of(value)->largest}, exponent);
    const bool is_stored = StoredTensor(value) != nullptr;
    const Fit fit = FitOf(largest, half_, is_stored);
    if (fit == Fit::kFits) return 0;
    constexpr int kLiftedExponent = -7;
    return fit == Fit::kTooSmall ? kLiftedExponent - std::ilogb(largest)
                                 : std::ilogb(LargestAllowed(half_, is_stored) / largest) - 1;
  }

  bool Suits(const Node& product, const Exponents& exponents) const {
    constexpr int kMaxExponent = 60;
    for (size_t slot = 0; slot < product.input_count(); ++slot) {
      const Value* operand = product.input(slot);
      if (operand == nullptr || exponents.at(slot) == 0) continue;
      const Magnitudes* magnitudes = ranges_.Of(*operand);
      if (magnitudes == nullptr || std::abs(exponents.at(slot)) > kMaxExponent) return false;
      // A Mul between a DequantizeLinear and its product would keep a runtime from fusing them.
      if (operand->producer() != nullptr && operand->producer()->op() == Op::kDequantizeLinear) return false;
      const Magnitudes scaled = Scaled(*magnitudes, exponents.at(slot));
      const Fit fit = FitOf(scaled.largest, half_, StoredTensor(*operand) != nullptr);
      if (fit == Fit::kTooLarge || (slot < 2 && (fit == Fit::kTooSmall || scaled.mean() < SmallestNormal(half_))))
        return false;
    }
    return true;
  }

  Result<const Value*> ScaleOperand(const Value& operand, int exponent, const Node& product) {
    if (exponent == 0) return &operand;
    if (!IsOwnConstant(operand)) return &InsertMul(operand, exponent, product);
    const Value& scaled = model_.NewConstant(operand.name(), WHITTLE_TRY(caster_.Scale(*operand.contents(), exponent)));
    model_.Insert(scaled, *operand.graph());
    ranges_.Set(scaled, Scaled(*ranges_.Of(operand), exponent));
    return &scaled;
  }

  const Value& InsertMul(const Value& value, int exponent, const Node& position) {
    const float factor = std::ldexp(1.0F, exponent);
    const Value& constant = model_.NewConstant(value.name() + "_scale", Tensor::OfFloats({}, {&factor, 1}));
    model_.Insert(constant, *position.graph());
    ranges_.Set(constant, {.count = 1, .largest = factor, .smallest = factor, .sum = factor});
    const Value& product = model_.InsertNew({.op = Op::kMul, .op_type = "Mul", .opset = model_.header().OpsetOf("")},
                                            std::array{&value, &constant}, value.name() + "_rescaled", position);
    model_.SetFacts(product, {.type = value.type()});
    ranges_.Set(product, Scaled(*ranges_.Of(value), exponent));
    return product;
  }

  Model& model_;
  DType half_;
  ValueRanges& ranges_;
  WeightCaster& caster_;
};

bool IsFree(const Node& product, const TypeGroups& groups, const Holds& holds) {
  const auto is_held = [&](const Value* value) { return value != nullptr && holds.On(*value) != nullptr; };
  return groups.Of(product) != TypeGroups::kKept && holds.On(product) == nullptr && !is_held(product.output(0)) &&
         std::ranges::none_of(product.inputs(), is_held);
}

}  // namespace

Result<Rescalings> RescaleProducts(Model& model, const TypeGroups& groups, const Holds& holds, ValueRanges& ranges,
                                   WeightCaster& caster) {
  Rescaler rescaler(model, groups.change().to, ranges, caster);
  Rescalings rescalings;
  for (const Node* node : groups.nodes()) {
    if (!IsBilinear(*node) || !IsFree(*node, groups, holds)) continue;
    const std::optional<Exponents> exponents = rescaler.Choose(*node);
    if (!exponents) continue;
    WHITTLE_TRY(rescaler.Apply(*node, *exponents));
    rescalings[node->id()] = exponents->back();
  }
  return rescalings;
}

}  // namespace whittle::convert
