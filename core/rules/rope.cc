// Rotary position embeddings (RoPE) that an exporter has decomposed.

#include "core/rules/fusion.h"
#include "core/rules/rotations.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// x * cos + Concat(-x2, x1) * sin => RotaryEmbedding(x, cos, sin)
Outcome FuseRotaryEmbedding(const Node& root, Patch& patch) {
  const auto rotation = RotationAt(root);
  if (!rotation) return NoMatch();
  if (const MaybeRefusal refusal = WhyNotOneOperator(*rotation)) return Decline(*refusal);
  if (const MaybeRefusal refusal = WhyNotFused(patch, Op::kRotaryEmbedding, rotation->x->dtype()))
    return Decline(*refusal);
  const auto halved = WithHalfTables(patch, *rotation);
  if (!halved) return Decline(halved.error());
  return patch.Replace(patch.Emit(Op::kRotaryEmbedding, {halved->x, halved->cos, halved->sin}));
}

}  // namespace

std::vector<Rule> Rope() {
  using enum Exactness;
  using enum Op;
  return {
      {"fuse-rotary-embedding",
       "A rotary position embedding (RoPE) that turns the two halves of each head becomes RotaryEmbedding",
       {kAdd},
       kRounding,
       FuseRotaryEmbedding},
  };
}

}  // namespace whittle::rules
