// Finds where the factors of a product's input can be applied at no cost: in the constants of the layer before.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/quantize/inputs.h"

namespace whittle::quantize {

// What must be divided, channel by channel, for a value to be divided so.
struct Absorber {
  std::vector<std::pair<const Node*, size_t>> vectors;  // Each is a constant operand of a node.
  std::optional<size_t> weight;                         // Its rows.
};

class AbsorberFinder {
 public:
  // The weights must outlive it.
  explicit AbsorberFinder(std::span<const Weight> weights);

  // For all the values of a group. Nothing if one of them is needed as it is, or its producer cannot take the factors.
  std::optional<std::vector<Absorber>> Find(const InputGroup& group) const;

 private:
  std::optional<Absorber> FindAbove(const Value& value, int64_t k, int depth) const;
  std::optional<Absorber> FindInProduct(const Node& product, int64_t k) const;

  std::span<const Weight> weights_;
  std::unordered_map<const Node*, size_t> weight_of_product_;
};

}  // namespace whittle::quantize
