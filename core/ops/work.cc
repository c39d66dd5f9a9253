#include "core/ops/work.h"

#include <algorithm>
#include <array>
#include <functional>

#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/views.h"

namespace whittle::ops {
namespace {

double CountOf(const Value* value) { return static_cast<double>(KnownCount(value)); }

Ints SizesOf(const Value* value) { return value == nullptr ? Ints() : value->type().static_shape().value_or(Ints()); }

double ProductOf(std::span<const int64_t> sizes) { return std::ranges::fold_left(sizes, 1.0, std::multiplies()); }

// How many elements go into each one of a convolution, a pool or a matrix product.
double WindowOf(const Node& node) {
  const std::string& name = node.op_type();
  if (name.contains("Conv")) {
    const Ints weight = SizesOf(node.input(name == "QLinearConv" ? 3 : 1));
    return weight.empty() ? 1 : ProductOf(std::span(weight).subspan(1));
  }
  if (name.contains("MatMul") || name == "Gemm") {
    const Ints left = SizesOf(node.input(0));
    return left.empty() ? 1 : static_cast<double>(Gemm(node).transposes_a() ? left.front() : left.back());
  }
  return ProductOf(node.attribute_or("kernel_shape", Ints{node.attribute_or<int64_t>("size", 1)}));
}

double TripsOf(const Node& node) {
  // The runtime's budget of allocations ends a Loop whose count shows only as it runs.
  constexpr int64_t kUnknownTrips = int64_t{1} << 19;
  if (node.op() == Op::kIf) return 1;
  if (node.op() == Op::kLoop)
    return static_cast<double>(std::min(KnownInt(node.input(0)).value_or(kUnknownTrips), kUnknownTrips));
  int64_t longest = 1;
  for (const Value* input : node.inputs()) {
    for (const int64_t size : SizesOf(input)) longest = std::max(longest, size);
  }
  return static_cast<double>(longest);
}

}  // namespace

int64_t KnownCount(const Value* value) {
  return value == nullptr ? 0 : value->type().static_shape().and_then(CountElements).value_or(0);
}

double EstimateWork(const Node& node) {
  std::vector<double> counts = {1, 1};
  for (const Value* value : node.inputs()) counts.push_back(CountOf(value));
  for (const Value* value : node.outputs()) counts.push_back(CountOf(value));
  std::ranges::sort(counts, std::greater());
  const double spread = CountOf(node.op_type() == "ConvTranspose" ? node.input(0) : node.output(0));
  double work =
      NameHasTrait(node, Trait::kQuadratic) ? counts[0] * counts[1] : std::max(counts[0], spread * WindowOf(node));
  for (const Graph* body : node.bodies()) {
    const double trips = TripsOf(node);
    for (const Node& inner : body->nodes()) work += trips * EstimateWork(inner);
  }
  return work;
}

}  // namespace whittle::ops
