#pragma once

#include <vector>

#include "core/axes/change.h"

namespace whittle::axes {

// What one ONNX node can do: a Transpose, or with no `perm` a reshape.
struct Step {
  bool is_transpose() const { return !perm.empty(); }
  bool operator==(const Step& other) const = default;

  Shape input;
  Shape output;
  Ints perm;
};

// The fewest steps that we can find for a chain. Neighbouring changes cancel or merge, and moves swap places
// with regroupings where that brings like ones together. Unit axes cost no step of their own beside a reshape.
std::vector<Step> Simplify(const Chain& chain, const Shape& input);

}  // namespace whittle::axes
