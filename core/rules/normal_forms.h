// Reads arithmetic on floating-point numbers, however an exporter has written it.
#pragma once

#include <array>
#include <optional>

#include "core/rewrite/patch.h"

namespace whittle::rules {

// The types for which runtimes have the kernels of a network's layers.
inline bool IsLayerType(DType dtype) { return dtype == DType::kFloat || dtype == DType::kFloat16; }

// Whether two numbers differ by no more than a few roundings in this type.
bool IsNear(double a, double b, DType dtype);

// x * scale + shift
struct Affine {
  const Value* x = nullptr;
  double scale = 1;
  double shift = 0;
};

// For an Add, Sub, Mul, Div or Neg whose other operand is a scalar.
std::optional<Affine> AffineOf(const Node* node);
// The same form with one more such node taken into it, if nothing else reads that node.
std::optional<Affine> PeelOne(const Affine& form);
// The same, with as many as there are.
Affine Peel(Affine form);
// The same, for the nodes that only scale.
Affine PeelScales(Affine form);

// The coefficients of 1, x, x^2 and x^3, if the nodes from `x` to `value` make such a polynomial and serve nothing
// else.
using Cubic = std::array<double, 4>;
std::optional<Cubic> PolynomialIn(const Value& x, const Value& value);

}  // namespace whittle::rules
