// Activations of the form x * gate(x).
#pragma once

#include <optional>

#include "core/ir/graph.h"

namespace whittle::rules {

struct Activation {
  Op op = Op::kGelu;  // Or Swish, HardSwish or Mish.
  const Value* x = nullptr;
  bool is_approximate = false;  // Gelu's tanh form.
  float alpha = 1;              // Of Swish.
};

// The activation that ends in this Mul or Div.
std::optional<Activation> ActivationAt(const Node& root);

}  // namespace whittle::rules
