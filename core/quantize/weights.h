// Finds the weights that can be quantized, and the nodes that read them.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/convert/holds.h"
#include "core/ir/model.h"
#include "core/quantize/matrix.h"

namespace whittle::quantize {

struct Site {
  enum class Role : uint8_t {
    kProduct,  // A MatMul or a Gemm, of which the weight is the second operand.
    kLookup,   // A Gather of whole rows.
    kOther,    // A convolution, a recurrent layer or another form of product, which goes on computing in floats.
  };

  const Value& operand() const { return *node->input(slot); }

  const Node* node;
  size_t slot;
  Role role;
};

// With all of its copies and transposes.
struct Weight {
  bool Has(Site::Role role) const;
  bool is_kept() const { return kept_because != nullptr; }

  std::string name;
  Matrix matrix;
  Profile profile;
  std::vector<Site> sites;
  int64_t copies = 1;
  const char* kept_because = nullptr;  // For users to read.
  // No measuring run has reached it, so it keeps its floats. It may still take the factors of an input that it shares.
  bool is_unreached = false;
};

// In the order of the graph. The model's facts must be fresh. What is quantized already is no constant of floats, and
// so is not among them.
Result<std::vector<Weight>> FindWeights(const Model& model, const convert::Holds& holds,
                                        const std::stop_token& stop_token);

}  // namespace whittle::quantize
