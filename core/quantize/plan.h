// All that is settled about a model's weights before their widths are chosen.
#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "core/quantize/absorption.h"
#include "core/quantize/forms.h"
#include "core/quantize/inputs.h"
#include "core/tensor/magnitudes.h"

namespace whittle::quantize {

// A form for each weight.
using Forms = std::vector<Form>;

struct Plan {
  Plan(const Scheme& own_scheme, std::vector<Weight> own_weights);

  // `ranges` are those that the measuring runs have seen, by the ids of the model's values.
  void MarkUnreached(std::span<const Magnitudes> ranges);
  // Works out what follows from the groups' samples.
  Result<> Analyse(const std::stop_token& stop_token);

  // Null for a weight that has no product.
  const InputGroup* GroupOf(size_t weight) const;
  // What a weight's columns and rows are multiplied by. Each is empty if nothing.
  std::span<const float> ColumnFactorsOf(size_t weight) const;
  std::span<const float> RowFactorsOf(size_t weight) const { return row_factors[weight]; }

  Scheme scheme;
  std::vector<Weight> weights;
  std::vector<InputGroup> groups;
  // By group. Nothing for one whose factors need a node of their own.
  std::vector<std::optional<std::vector<Absorber>>> absorbers;
  // By weight.
  std::vector<std::optional<size_t>> group_numbers;
  std::vector<Floats> row_factors;
};

}  // namespace whittle::quantize
