// Reads rotary position embeddings (RoPE) that an exporter has decomposed.
#pragma once

#include <expected>
#include <optional>

#include "core/rewrite/patch.h"

namespace whittle::rules {

// x * cos + Concat(-x2, x1) * sin, with x as [batch, heads, length, size].
struct Rotation {
  const Value* x;
  const Value* cos;
  const Value* sin;
};

std::optional<Rotation> RotationAt(const Node& root);
// What no fused operator can do.
MaybeRefusal WhyNotOneOperator(const Rotation& rotation);
// With tables of [batch, length, size / 2].
std::expected<Rotation, Refusal> WithHalfTables(Patch& patch, const Rotation& rotation);

}  // namespace whittle::rules
