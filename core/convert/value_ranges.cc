#include "core/convert/value_ranges.h"

#include <algorithm>

#include "core/base/cancellation.h"
#include "core/base/text.h"
#include "core/ops/op_def.h"

namespace whittle::convert {
Result<ValueRanges> ValueRanges::OfWeights(const Model& model, const std::stop_token& stop_token) {
  ValueRanges ranges;
  for (const Value* source : ValuesUnder(model.graph())) {
    const Tensor* tensor = StoredTensor(*source);
    if (tensor == nullptr || tensor->dtype() != DType::kFloat) continue;
    WHITTLE_TRY(CheckNotCancelled(stop_token));
    const Magnitudes magnitudes = WHITTLE_TRY(MagnitudesOf(*tensor));
    // One NaN alone may be meant, as the mark of a missing number.
    if (magnitudes.has_nan && tensor->count() > 1 && source->use_count() > 0) {
      return Fail(Reason::kModelInvalid,
                  "the weight " + Quoted(source->name()) +
                      " holds NaN, so no loss can be measured; export the model again from sound weights");
    }
    ranges.Set(*source, magnitudes);
  }
  ranges.FollowMoves(model);
  return ranges;
}

void ValueRanges::AddMeasured(const Model& model, const std::vector<Magnitudes>& measured) {
  was_run_ = true;
  by_value_.resize(std::max(by_value_.size(), measured.size()));
  for (size_t id = 0; id < measured.size(); ++id) {
    if (measured[id].count > 0) by_value_[id] = measured[id];
  }
  FollowMoves(model);
}

void ValueRanges::FollowMoves(const Model& model) {
  for (const Node* node : NodesUnder(model.graph(), Sealed::kSkip)) {
    if (!ops::MovesData(*node) || Of(*node->input(0)) == nullptr) continue;
    const Magnitudes moved = *Of(*node->input(0));
    for (const Value* output : node->outputs()) {
      if (output != nullptr) Set(*output, moved);
    }
  }
}

const Magnitudes* ValueRanges::Of(const Value& value) const {
  return value.id() < by_value_.size() && by_value_[value.id()].count > 0 ? &by_value_[value.id()] : nullptr;
}

void ValueRanges::Set(const Value& value, const Magnitudes& magnitudes) {
  by_value_.resize(std::max(by_value_.size(), value.id() + 1));
  by_value_[value.id()] = magnitudes;
}

bool ValueRanges::WasMissed(const Node& node) const {
  return was_run_ && !ops::MovesData(node) && std::ranges::any_of(node.outputs(), [&](const Value* output) {
           return output != nullptr && output->is_needed() && output->dtype() == DType::kFloat &&
                  Of(*output) == nullptr;
         });
}

double LargestAllowed(DType half, bool is_stored) {
  constexpr double kMargin = 4;
  return LargestFinite(half) / (is_stored ? 1 : kMargin);
}

Fit FitOf(double largest, DType half, bool is_stored) {
  // Most elements are a few times smaller than the largest, and would lose bits as subnormal numbers.
  constexpr double kSpread = 4;
  if (largest > LargestAllowed(half, is_stored)) return Fit::kTooLarge;
  return largest > 0 && largest < kSpread * SmallestNormal(half) ? Fit::kTooSmall : Fit::kFits;
}

}  // namespace whittle::convert
