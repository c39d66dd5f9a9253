#include "core/targets/shader/operands.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>

#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/slicing.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/rule.h"

namespace whittle {
namespace {

using Planned = std::expected<Lifting, Refusal>;

// Lists of int64, and floats, have kinds of attribute of their own.
Attribute::Content AsPlain(const Tensor& tensor) {
  if (tensor.dtype() == DType::kInt64 && tensor.shape().size() == 1) return tensor.AsInts().value_or(Ints());
  if (tensor.dtype() != DType::kFloat || tensor.shape().size() > 1) return tensor;
  std::vector<float> floats(std::from_range, tensor.AsDoubles().value_or(std::vector<double>()));
  if (tensor.shape().empty()) return floats.front();
  return floats;
}

Tensor AsScalar(const Tensor& tensor) { return {tensor.dtype(), {}, tensor.bytes()}; }

class Planner {
 public:
  Planner(const Node& node, bool is_plain) : node_(node), is_plain_(is_plain), lifting_{node.op_type()} {}

  Planned Plan() && {
    switch (node_.op()) {
      case Op::kClip:
        return PlanClip();
      case Op::kPad:
        return PlanPad();
      case Op::kResize:
        return PlanResize();
      case Op::kSplit:
        lifting_.function_name += std::to_string(node_.outputs().size());
        return PlanList("split");
      default:
        return PlanList(node_.op() == Op::kReshape ? "shape" : "axes");
    }
  }

 private:
  bool IsGiven(size_t slot) const { return node_.input(slot) != nullptr && node_.input(slot)->contents()->count() > 0; }

  void Lift(size_t slot, const char* name, const Tensor& tensor) {
    lifting_.operands.push_back({slot, {.name = name, .value = is_plain_ ? AsPlain(tensor) : tensor}});
  }

  // Scalars of the data's own type. Any type but float needs a function that takes tensors.
  void UseDataType() {
    if (is_plain_ && node_.input(0)->dtype() != DType::kFloat) lifting_.function_name += "Typed";
    is_plain_ = is_plain_ && node_.input(0)->dtype() == DType::kFloat;
  }

  Planned PlanList(const char* name) {
    if (!ops::KnownLength(node_.input(1)) || node_.input(1)->dtype() != DType::kInt64) return Lifting();
    constexpr int64_t kIntegerConstants = 9;
    if (node_.opset() < kIntegerConstants)
      return std::unexpected(Refusal("a function needs opset 9 for it", Remedy::kOpset, kIntegerConstants));
    Lift(1, name, *node_.input(1)->contents());
    return lifting_;
  }

  Planned PlanClip() {
    const bool is_whole = IsGiven(1) && IsGiven(2);
    if (!is_whole && node_.input(0)->dtype() != DType::kFloat) lifting_.function_name += IsGiven(1) ? "Below" : "Above";
    UseDataType();
    for (const size_t slot : {1, 2}) {
      const char* name = slot == 1 ? "min" : "max";
      const float no_bound = slot == 1 ? std::numeric_limits<float>::lowest() : std::numeric_limits<float>::max();
      if (node_.input(slot) == nullptr) {
        if (node_.input(0)->dtype() == DType::kFloat) Lift(slot, name, Tensor::OfFloats({}, {&no_bound, 1}));
      } else if (node_.input(slot)->contents()->count() == 1 && node_.input(slot)->dtype() == node_.input(0)->dtype()) {
        Lift(slot, name, AsScalar(*node_.input(slot)->contents()));
      } else {
        return std::unexpected("a bound is no scalar");
      }
    }
    return lifting_;
  }

  Planned PlanPad() {
    const Shape* shape = node_.input(0)->shape();
    const DType dtype = node_.input(0)->dtype();
    auto pads = ops::KnownInts(node_.input(1));
    if (node_.input(3) != nullptr) {
      const auto all = shape == nullptr ? std::nullopt : ops::PadsOf(node_, shape->size());
      pads = all.transform(
          [](const Shape& sizes) { return Ints(std::from_range, std::views::transform(sizes, &Dim::constant)); });
    }
    const Tensor* value = IsGiven(2) ? node_.input(2)->contents() : nullptr;
    if (!pads || BitWidth(dtype) < 8 || (value != nullptr && (value->count() != 1 || value->dtype() != dtype)))
      return std::unexpected("its rank or its type is not known");
    UseDataType();
    Lift(1, "pads", Tensor::OfInts(DType::kInt64, {std::ssize(*pads)}, *pads));
    Lift(2, "value",
         value != nullptr ? AsScalar(*value) : Tensor(dtype, {}, Bytes(std::string(BitWidth(dtype) / 8, '\0'))));
    return lifting_;
  }

  // Before opset 13, an operand that plays no part must be there, and empty.
  Planned PlanResize() {
    constexpr int64_t kOptionalOperands = 13;
    const auto is_vector_of = [&](size_t slot, DType dtype) {
      return !IsGiven(slot) || (node_.input(slot)->dtype() == dtype && HasRank(node_.input(slot), 1));
    };
    if (IsGiven(2) == IsGiven(3) || !is_vector_of(1, DType::kFloat) || !is_vector_of(2, DType::kFloat) ||
        !is_vector_of(3, DType::kInt64))
      return std::unexpected("its operands are not of the usual types");
    lifting_.function_name += fmt::format("{}{}", IsGiven(1) ? "Region" : "", IsGiven(3) ? "ToSizes" : "");
    for (const size_t slot : {1, 2, 3}) {
      if (IsGiven(slot)) {
        Lift(slot, slot == 1 ? "roi" : slot == 2 ? "scales" : "sizes", *node_.input(slot)->contents());
      } else if (slot < 3 && node_.opset() < kOptionalOperands) {
        lifting_.operands.push_back({slot, {.value = Tensor::OfFloats({0}, {})}});
      }
    }
    return lifting_;
  }

  const Node& node_;
  bool is_plain_;
  Lifting lifting_;
};

}  // namespace

Planned PlanLifting(const Node& node, bool is_plain) {
  constexpr std::array kLifted = {Op::kClip, Op::kPad, Op::kReshape, Op::kResize, Op::kSplit};
  if (!std::ranges::contains(kLifted, node.op()) && ops::DefOf(node.op()).axes != ops::Axes::kReduce) return Lifting();
  std::vector<const Value*> operands = node.inputs();
  operands.erase(operands.begin());
  std::erase(operands, nullptr);
  if (operands.empty() || std::ranges::contains(node.outputs(), nullptr)) return Lifting();
  if (std::ranges::any_of(operands, IsOverridable)) return std::unexpected(kOverridable);
  const auto is_known = [](const Value* operand) { return operand->small_contents() != nullptr; };
  if (!std::ranges::all_of(operands, is_known)) return std::unexpected(Refusal("an operand is dynamic", Remedy::kDim));
  return Planner(node, is_plain).Plan();
}

}  // namespace whittle
