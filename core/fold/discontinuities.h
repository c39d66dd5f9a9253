// Where a change in the last bit of a value can become a large one. Ceil(n * 416 / 720) is exact, and one joint factor
// lands just over the whole number.
#pragma once

#include <vector>

#include "core/ir/model.h"

namespace whittle {

struct DiscontinuitiesAhead {
  bool any() const { return has_threshold || has_quantizer || has_edge_past_sum; }

  // A rounding to whole numbers or a comparison, with nothing but plain arithmetic on the way.
  bool has_threshold = false;
  // A quantizer, however far away: every value near one of its many steps can flip, and the flips add up.
  bool has_quantizer = false;
  // The edge of a function's domain, as zero is for a root, a logarithm or a divisor. Only a sum can round across it.
  bool has_edge = false;
  // The same, with a sum on the way whose terms may cancel exactly.
  bool has_edge_past_sum = false;
};

// Walks the graph when it is first asked.
class Discontinuities {
 public:
  explicit Discontinuities(const Model& model) : model_(model) {}

  DiscontinuitiesAhead AheadOf(const Value& value);
  // After one value has taken over the uses of another.
  void Inherit(const Value& old_value, const Value& replacement);
  // After any other edit.
  void Forget() { is_known_ = false; }

 private:
  void MarkAll();
  void MarkUpstream(std::vector<const Value*> values, bool DiscontinuitiesAhead::* kind);

  void MarkEdge(const Value* value, bool is_past_sum);

  const Model& model_;
  bool is_known_ = false;
  std::vector<DiscontinuitiesAhead> ahead_;  // By value id.
};

}  // namespace whittle
