// Builds plans on seeded data.
#pragma once

#include <random>
#include <vector>

#include "kernels/api/plan.h"

namespace whittle::kernels::check {

using Sizes = std::vector<int64_t>;

class PlanBuilder {
 public:
  // Throws if the step is malformed.
  StepId Add(ScalarCode type, int64_t count, decltype(Step::primitive) primitive);
  // Multiples of a quarter, or whole numbers, from `least` on and below `least + 50`. Their sums are exact in any
  // order.
  StepId Random(ScalarCode type, int64_t count, int min = 1);
  // The same, with every bit of a float in use.
  StepId Noise(int64_t count);

  View Whole(StepId id) const;
  // The array, seen with this shape, with its axes in another order.
  static View Permuted(StepId id, const Sizes& shape, const Sizes& order);

  StepId Apply(MapCode op, const std::vector<View>& operands);
  StepId Convert(StepId from, ScalarCode type) { return Add(type, plan_.steps[from].count, Cast{from}); }
  StepId Copied(const View& view) { return Add(plan_.steps[view.array].type, view.count(), Copy{view}); }
  StepId Reduced(MapCode op, const Slab& slab) {
    return Add(plan_.steps[slab.array].type, slab.outer * slab.inner, Reduce{op, slab});
  }
  StepId Multiplied(const MatMul& product) {
    return Add(plan_.steps[product.a].type, product.batch * product.m * product.n, product);
  }

  // Otherwise the back ends must read the inputs, as they do those in files.
  void KeepInputsInMemory() { is_in_memory_ = true; }
  Plan& plan() { return plan_; }

 private:
  StepId Input(ScalarCode type, const std::vector<float>& values);

  Plan plan_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  bool is_in_memory_ = false;
};

}  // namespace whittle::kernels::check
