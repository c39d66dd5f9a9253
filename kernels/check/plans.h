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

  StepId Filled(int64_t count, float value) { return Input(kF32, std::vector(count, value)); }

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

  StepId Quantized(const Quantize& rows) { return Add(kU8, rows.rows * rows.record_bytes(), rows); }
  StepId Packed(StepId codes) { return Add(kU8, (plan_.steps[codes].count + 1) / 2, Pack{codes}); }
  // Of the X'X of noise, with more rows than columns.
  StepId SomeFactors(int64_t batch, int64_t size);
  // Noise on both sides of zero.
  StepId Weights(int64_t count) { return Apply(kSub, {Whole(Noise(count)), Whole(Noise(count))}); }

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
