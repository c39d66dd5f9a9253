// The arithmetic of Reshape, in which a 0 copies the input's size and a -1 takes what is left.
#pragma once

#include <expected>
#include <optional>
#include <span>
#include <string>

#include "core/ir/graph.h"

namespace whittle::ops {

// The shape that a shape operand gives. `input` is null if its rank is unknown.
std::expected<Shape, std::string> Reshaped(const Shape* input, const Shape& target, bool zero_copies);

// The sizes that cannot be zero if this Reshape succeeds: beside a -1, all others.
Shape SizesKnownPositive(const Node& reshape);

// A constant shape operand that takes `input` to `output` at every size, 0 and 1 included, given that none of
// `positive` is zero.
std::optional<Ints> ConstantShapeOperand(const Shape& input, const Shape& output, std::span<const Dim> positive);

// Whether a shape operand that lists `output` still gives it when a size is zero, and so copies the input's.
bool SurvivesZeros(const Shape& input, const Shape& output, std::span<const Dim> positive);

}  // namespace whittle::ops
