#include "core/quantize/sensitivity.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <ranges>

#include "core/ops/op_def.h"
#include "core/quantize/noise.h"

namespace whittle::quantize {
namespace {

// Zero if it is not known. A node that only moves data has no reading of its own.
double MeanMagnitude(const Value* value, std::span<const Magnitudes> ranges) {
  while (value->producer() != nullptr && ops::MovesData(*value->producer())) value = value->producer()->input(0);
  return value->id() < ranges.size() ? ranges[value->id()].mean() : 0;
}

// The share of an operand's relative noise, squared, that is left in the result. Noise fades only where a branch is
// added to something larger, such as the residual stream. A mask is larger still, and hides nothing.
double ShareLeft(const Node& node, size_t slot, std::span<const Magnitudes> ranges) {
  constexpr double kMaskRatio = 1000;
  if (node.op() != Op::kAdd && node.op() != Op::kSub) return 1;
  const double own = MeanMagnitude(node.input(slot), ranges);
  const double other = MeanMagnitude(node.input(1 - slot), ranges);
  if (own >= other || other > kMaskRatio * own) return 1;
  return own * own / (own * own + other * other);
}

// By value id: how much of its relative noise reaches an output, on the path that leaves the most.
std::vector<double> Gains(const Model& model, std::span<const Magnitudes> ranges) {
  std::vector<double> gains(model.value_id_limit());
  const std::vector<const Node*> nodes = NodesUnder(model.graph(), Sealed::kSkip);
  for (const Node* node : std::views::reverse(nodes)) {
    double gain = 0;
    for (const Value* output : node->outputs()) {
      if (output == nullptr) continue;
      if (output->is_returned()) gains[output->id()] = 1;
      if (node->op() != Op::kShape && node->op() != Op::kSize) gain = std::max(gain, gains[output->id()]);
    }
    for (size_t slot = 0; slot < node->input_count(); ++slot) {
      if (node->input(slot) == nullptr) continue;
      double& own = gains[node->input(slot)->id()];
      own = std::max(own, gain * ShareLeft(*node, slot, ranges));
    }
  }
  return gains;
}

// As it would be if the input's channels were independent.
double IncoherentSquare(const Weight& weight, const InputGroup& group) {
  double sum = 0;
  for (const auto [input, column] : std::views::zip(group.squares, weight.profile.column_squares))
    sum += double{input} * column;
  return sum;
}

// The operators around a weight's first use, and its size, tell a query's projection from a value's.
std::string PartInLayer(const Weight& weight) {
  constexpr int kSteps = 4;
  std::string part = std::to_string(weight.matrix.rows) + " " + std::to_string(weight.matrix.k);
  const Value* value = weight.sites.front().node->output(0);
  for (int step = 0; step < kSteps && value != nullptr && value->use_count() > 0; ++step) {
    const Use& use = *value->uses().begin();
    part += " " + use.user().op_type() + std::to_string(use.slot());
    value = use.user().output(0);
  }
  return part;
}

}  // namespace

Sensitivity::Sensitivity(const Model& model, const Plan& plan, std::span<const Magnitudes> ranges)
    : plan_(plan), of_products_(plan.weights.size()), of_others_(plan.weights.size()) {
  const std::vector<double> gains = Gains(model, ranges);
  for (size_t number = 0; number < plan.weights.size(); ++number) {
    const Weight& weight = plan.weights[number];
    const InputGroup* group = plan.GroupOf(number);
    for (const Site& site : weight.sites) {
      const Value* result = site.node->output(0);
      const double gain = result == nullptr ? 1 : gains[result->id()];
      if (site.role != Site::Role::kProduct || !HasSamples(group)) {
        of_others_[number] = std::max(of_others_[number], gain);
        continue;
      }
      // An offset that all logits share is large, and changes no prediction.
      const double magnitude = result->is_returned() ? 0 : MeanMagnitude(result, ranges);
      const double square =
          magnitude > 0 ? magnitude * magnitude * std::numbers::pi / 2 : IncoherentSquare(weight, *group);
      if (square > 0) of_products_[number] = std::max(of_products_[number], gain / square);
    }
  }
}

double Sensitivity::SquaredError(size_t weight, Form form) const {
  // A convolution's input is not sampled, nor smoothed, and rounding it mostly costs far more than its weight does.
  constexpr double kInputOverWeight = 10;
  const bool rounds_input = form == Form::kDynamic8 && plan_.weights[weight].Has(Site::Role::kOther);
  double error = of_others_[weight] * RelativeNoise(form) * (rounds_input ? kInputOverWeight : 1);
  if (const InputGroup* group = plan_.GroupOf(weight); HasSamples(group)) {
    const double of_input = form == Form::kDynamic8 ? InputNoise(plan_.weights[weight], *group) : 0;
    error += of_products_[weight] * (WeightNoise(plan_.weights[weight], form, plan_.scheme, *group) + of_input);
  }
  return error;
}

void Sensitivity::Correct(std::span<const size_t> weights, const Forms& forms, double squared_error) {
  double estimate = 0;
  for (const size_t weight : weights) estimate += SquaredError(weight, forms[weight]);
  // A part whose error does not show by itself may still add to that of the others.
  constexpr double kMaxCorrection = 1e4;
  const double correction = estimate > 0 ? std::clamp(squared_error / estimate, 1 / kMaxCorrection, kMaxCorrection) : 1;
  for (const size_t weight : weights) {
    of_products_[weight] *= correction;
    of_others_[weight] *= correction;
  }
}

std::vector<std::vector<size_t>> PartsToMeasure(const Plan& plan) {
  constexpr size_t kDepths = 6;
  constexpr size_t kMaxKinds = 12;
  std::vector<size_t> numbers;
  for (size_t number = 0; number < plan.weights.size(); ++number) {
    if (FormsFor(plan.weights[number], plan.scheme).size() > 1) numbers.push_back(number);
  }
  std::vector<std::vector<size_t>> parts;
  const bool are_few = numbers.size() <= kDepths + kMaxKinds;
  for (const auto part : std::views::chunk(numbers, are_few ? 1 : (numbers.size() + kDepths - 1) / kDepths))
    parts.emplace_back(std::from_range, part);
  if (are_few) return parts;
  std::map<std::string, size_t> kinds;
  const size_t first_kind = parts.size();
  for (const size_t number : numbers) {
    const size_t kind = kinds.emplace(PartInLayer(plan.weights[number]), kinds.size() % kMaxKinds).first->second;
    if (first_kind + kind == parts.size()) parts.emplace_back();
    parts[first_kind + kind].push_back(number);
  }
  return parts;
}

}  // namespace whittle::quantize
