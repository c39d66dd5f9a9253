// Estimates how much each weight adds to the square of a model's error. Roundings are independent, so these add up.
#pragma once

#include <span>
#include <vector>

#include "core/quantize/plan.h"
#include "core/tensor/magnitudes.h"

namespace whittle::quantize {

class Sensitivity {
 public:
  // `ranges` are by the ids of the model's values, and may be empty. The plan must outlive this.
  Sensitivity(const Model& model, const Plan& plan, std::span<const Magnitudes> ranges);

  double SquaredError(size_t weight, Form form) const;

  // Scales the estimates of these weights so that in these forms they add up to what was measured.
  void Correct(std::span<const size_t> weights, const Forms& forms, double squared_error);

 private:
  const Plan& plan_;
  // By weight: the squared error for each unit of noise in its products, and of relative noise in its other uses.
  std::vector<double> of_products_;
  std::vector<double> of_others_;
};

// Sets of weights whose estimates are likely to be off by one factor: first by depth, and then by their part in a
// layer.
std::vector<std::vector<size_t>> PartsToMeasure(const Plan& plan);

}  // namespace whittle::quantize
