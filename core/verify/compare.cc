#include "core/verify/compare.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/base/text.h"
#include "core/tensor/numbers.h"

namespace whittle::verify {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Weights that are merely stored in few bits give the same floats every time, so DequantizeLinear does not count.
// By name and not by the table, so that every vendor's quantized operators count.
bool RoundsToSteps(const Node* node) {
  const std::string& name = node->op_type();
  return name.starts_with("QLinear") || name.starts_with("DynamicQuantize") || name == "QuantizeLinear" ||
         name == "QGemm" || name == "QAttention";
}

// The lower quartile of the magnitudes. Zeros do not count, which a Relu makes the most common value, nor does what
// a mask leaves behind, from -10000 down. Probabilities near 0 are only as fine as those near 1, since runtimes compute
// a Sigmoid from a Tanh.
double TypicalMagnitude(const Tensor& tensor) {
  constexpr int64_t kMaxSamples = 10'007;
  constexpr double kMaskedBelow = -9000;
  constexpr double kProbabilityFloor = 1e-3;
  std::vector<double> magnitudes;
  bool are_probabilities = true;
  const int64_t step = (tensor.count() / kMaxSamples) | 1;
  for (int64_t i = 0; i < tensor.count(); i += step) {
    const auto value = static_cast<double>(NumberAt(tensor, i));
    are_probabilities &= value >= 0 && value <= 1;
    if (std::isfinite(value) && value != 0 && value > kMaskedBelow) magnitudes.push_back(std::abs(value));
  }
  if (magnitudes.empty()) return 0;
  const auto quartile = magnitudes.begin() + std::ssize(magnitudes) / 4;
  std::ranges::nth_element(magnitudes, quartile);
  return std::max(*quartile, are_probabilities ? kProbabilityFloor * std::ranges::max(magnitudes) : 0);
}

std::string PlaceOf(int64_t index, const Ints& shape) {
  Ints place(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) place[axis] = index % shape[axis];
  return shape.empty() ? "the value" : fmt::format("[{}]", fmt::join(place, ","));
}

bool HaveSameData(const Tensor& a, const Tensor& b) {
  return a.dtype() == DType::kString ? std::ranges::equal(a.strings(), b.strings())
                                     : a.bytes().view() == b.bytes().view();
}

Deviation CompareNumbers(const Tensor& wanted, const Tensor& got, const Tolerance& tolerance) {
  const bool is_stepped = tolerance.is_quantized && IsInteger(wanted.dtype()) && BitWidth(wanted.dtype()) == 8;
  const bool is_rounded = IsFloatingPoint(wanted.dtype()) || is_stepped;
  const double relative = is_rounded ? tolerance.relative : 0;
  Deviation deviation{.relative_tolerance = relative,
                      .absolute_tolerance = is_rounded
                                                ? tolerance.absolute.value_or(std::max(
                                                      relative * TypicalMagnitude(wanted), is_stepped ? 1.0 : 0.0))
                                                : 0};
  if (HaveSameData(wanted, got)) return deviation;
  int64_t worst = -1;
  for (int64_t i = 0; i < wanted.count(); ++i) {
    const Number want = NumberAt(wanted, i);
    const Number have = NumberAt(got, i);
    if (want == have || (std::isnan(want) && std::isnan(have))) continue;
    const bool is_finite = std::isfinite(want) && std::isfinite(have);
    const double error = is_finite ? static_cast<double>(std::abs(have - want)) : kInfinity;
    const double allowed = deviation.absolute_tolerance + relative * static_cast<double>(std::abs(want));
    const double excess = is_finite && allowed > 0 ? error / allowed : kInfinity;
    deviation.largest_error = std::max(deviation.largest_error, error);
    if (excess > 1) deviation.share_off += 1 / static_cast<double>(wanted.count());
    if (excess > deviation.excess) std::tie(deviation.excess, worst) = std::pair(excess, i);
  }
  if (worst >= 0) {
    const int digits = wanted.dtype() == DType::kFloat || wanted.dtype() == DType::kFloat16 ? 8 : 19;
    deviation.remark = fmt::format("{} is {:.{}g}, not {:.{}g}", PlaceOf(worst, wanted.shape()), NumberAt(got, worst),
                                   digits, NumberAt(wanted, worst), digits);
  }
  return deviation;
}

Deviation Mismatch(std::string remark) {
  return {.excess = kInfinity, .share_off = 1, .largest_error = kInfinity, .remark = std::move(remark)};
}

Deviation Compare(const Tensor& wanted, const Tensor& got, const Tolerance& tolerance) {
  if (wanted.dtype() != got.dtype() || wanted.shape() != got.shape()) {
    Deviation deviation =
        Mismatch(fmt::format("it is {}, not {}", Type::Of(got).ToString(), Type::Of(wanted).ToString()));
    if (wanted.dtype() != got.dtype() || wanted.shape().size() != got.shape().size()) deviation.share_off = kInfinity;
    return deviation;
  }
  if (HoldsNumbers(wanted.dtype())) return CompareNumbers(wanted, got, tolerance);
  return HaveSameData(wanted, got) ? Deviation() : Mismatch("its elements differ");
}

}  // namespace

std::vector<const Node*> NodesEverywhere(const Model& model) {
  std::vector<const Node*> nodes = NodesUnder(model.graph(), Sealed::kInclude);
  for (const Function& function : model.functions()) nodes.append_range(NodesUnder(*function.body, Sealed::kInclude));
  return nodes;
}

Tolerance UsualTolerance(const Model& model) {
  const std::set<DType> types = TypesIn(model);
  if (std::ranges::any_of(NodesEverywhere(model), RoundsToSteps))
    return {.relative = 5e-2, .widest = 0.5, .is_quantized = true};
  if (types.contains(DType::kBfloat16)) return {.relative = 4e-2, .widest = 0.5};
  if (types.contains(DType::kFloat16)) return {.relative = 1e-2, .widest = 0.5};
  if (types.contains(DType::kDouble) && !types.contains(DType::kFloat)) return {.relative = 1e-9, .widest = 1e-5};
  return {.relative = 1e-4, .widest = 2e-2};
}

std::set<DType> TypesIn(const Model& model) {
  std::set<DType> types;
  for (const Value* input : model.graph().inputs()) types.insert(input->dtype());
  for (const Port& port : model.graph().ports()) types.insert(port.declaration.type.dtype());
  for (const Node* node : NodesEverywhere(model)) {
    for (const Value* output : node->outputs()) {
      if (output != nullptr) types.insert(output->dtype());
    }
  }
  return types;
}

Deviation Compare(const OutputValue& wanted, const OutputValue& got, const Tolerance& tolerance) {
  if (wanted.size() != got.size())
    return Mismatch(fmt::format("it holds {}, not {}", Counted(std::ssize(got), "tensor"), wanted.size()));
  Deviation deviation;
  for (size_t i = 0; i < wanted.size(); ++i)
    deviation = Worse(std::move(deviation), Compare(wanted[i], got[i], tolerance));
  return deviation;
}

Deviation Worse(Deviation a, Deviation b) {
  a.share_off = b.share_off = std::max(a.share_off, b.share_off);
  a.largest_error = b.largest_error = std::max(a.largest_error, b.largest_error);
  return std::tie(b.excess, b.relative_tolerance, b.absolute_tolerance) >
                 std::tie(a.excess, a.relative_tolerance, a.absolute_tolerance)
             ? std::move(b)
             : std::move(a);
}

bool AreIdentical(const OutputValue& a, const OutputValue& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    return x.dtype() == y.dtype() && x.shape() == y.shape() && HaveSameData(x, y);
  });
}

bool IsAllNaN(const OutputValue& output_value) {
  for (const Tensor& tensor : output_value) {
    for (int64_t i = 0; i < tensor.count(); ++i) {
      if (!HoldsNumbers(tensor.dtype()) || !std::isnan(NumberAt(tensor, i))) return false;
    }
  }
  return !IsEmpty(output_value);
}

bool IsEmpty(const OutputValue& output_value) {
  return std::ranges::all_of(output_value, [](const Tensor& tensor) { return tensor.count() == 0; });
}

}  // namespace whittle::verify
