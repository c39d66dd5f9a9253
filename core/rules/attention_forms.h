// Reads and writes the forms in which models spell attention. Its operands are [batch, heads, length, size].
#pragma once

#include <optional>
#include <vector>

#include "core/rewrite/patch.h"

namespace whittle::rules {

// MatMul(Softmax(MatMul(q, keys) * scale + masks), v)
struct DecomposedAttention {
  const Value* q = nullptr;
  const Value* keys = nullptr;  // Transposed.
  const Value* v = nullptr;
  double scale = 1;
  std::vector<const Value*> masks;
  bool is_guarded = false;  // Weights that are NaN become zeros, as PyTorch writes it.
  bool is_grouped = false;  // The keys and values have fewer heads, and the last product has those.
};

std::optional<DecomposedAttention> AttentionEndingIn(const Node& product);
// What no fused operator can do.
MaybeRefusal WhyNotOneOperator(const DecomposedAttention& attention);

// The [batch, heads, 1, length, size] of which `value` repeats each head, or null.
const Value* RepeatedIn(const Value* value);
// Reshapes to so many heads, with the sizes that these two vectors hold.
const Value& EmitWithHeads(Patch& patch, const Value& x, int64_t heads, const Value& rows, const Value& columns);
// With the rows of neighbouring heads one after the other, so that there are only so many heads.
const Value& EmitGrouped(Patch& patch, const Value& x, int64_t groups, const Value& columns);

}  // namespace whittle::rules
