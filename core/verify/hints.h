// A tree's thresholds, a scaler's means and an encoder's categories say which inputs a model was made for.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/ir/model.h"

namespace whittle::verify {

struct Hints {
  // Numbers near which the outputs change, and those of them that are known to belong to one feature.
  std::vector<double> numbers;
  std::map<int64_t, std::vector<double>> by_feature;
  std::vector<int64_t> categories;
  std::vector<std::string> words;
};

Hints HintsIn(const Model& model);

}  // namespace whittle::verify
