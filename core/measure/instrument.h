// Makes of a model one that measures itself while it runs in whittle-runtime.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/ir/model.h"

namespace whittle::measure {

enum class Purpose : uint8_t {
  // Each float is computed as float32, and its magnitudes are noted.
  kRanges,
  // Each value is rounded to its declared type, as on a GPU. A CPU would keep float32 between nodes, and hide overflow.
  kRounding,
};

struct Instrumented {
  // A probe has the id of its value in the model that was given. A node that only moves data has none.
  std::unique_ptr<Model> model;
  // Each weight is read from one of these when it is needed and dropped after, so memory follows the largest layer.
  std::vector<std::shared_ptr<const File>> weight_files;
};

// By the id of a node, the number under which the rows of its first operand are sent.
using Taps = std::map<size_t, int64_t>;

struct Instruments {
  Purpose purpose = Purpose::kRanges;
  // An input that has a default becomes a weight, unless it is among these.
  std::set<std::string> fed;
  Taps taps;
  // Each product that may round its input to 8 bits does so, as it will when it is deployed.
  bool rounds_blocks = false;
};

// How many elements of its input share a scale, for a product that a runtime may compute on integers.
std::optional<int64_t> RoundingBlockOf(const Node& node);

// The model's facts must have been inferred.
Instrumented Instrument(const Model& model, const Instruments& instruments);

}  // namespace whittle::measure
