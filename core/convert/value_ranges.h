// The magnitudes of a model's floats, and whether they suit a 16-bit type.
#pragma once

#include <stop_token>
#include <vector>

#include "core/ir/model.h"
#include "core/ir/values.h"
#include "core/tensor/magnitudes.h"

namespace whittle::convert {

class ValueRanges {
 public:
  // Reads every weight. One that holds NaN is an error.
  static Result<ValueRanges> OfWeights(const Model& model, const std::stop_token& stop_token);
  // By value id, from runs of the model. A node that only moves data needs none.
  void AddMeasured(const Model& model, const std::vector<Magnitudes>& measured);

  // Null if nothing is known.
  const Magnitudes* Of(const Value& value) const;
  void Set(const Value& value, const Magnitudes& magnitudes);
  // The model was run, and the node never had an element to work on.
  bool WasMissed(const Node& node) const;

 private:
  void FollowMoves(const Model& model);

  std::vector<Magnitudes> by_value_;
  bool was_run_ = false;
};

enum class Fit : uint8_t { kFits, kTooLarge, kTooSmall };

// Other inputs give other activations, so those need a margin. A stored constant needs none.
double LargestAllowed(DType half, bool is_stored);
Fit FitOf(double largest, DType half, bool is_stored);

}  // namespace whittle::convert
