// What the shape rules have in common.
#pragma once

#include <optional>
#include <span>

#include "core/ops/op_def.h"

namespace whittle::ops {

// One output, of this element type.
Inferred Gives(DType dtype, std::optional<Shape> shape);
// One output, with the element type of the node's first input.
Inferred Gives(const Node& node, std::optional<Shape> shape);

// One output, of the type of the node's first input.
Inferred InferLikeInput(const Node& node);

// For a convolution or a pool.
Inferred InferWindowed(const Node& node);

// As many unknown sizes as `rank` says, or no shape at all.
std::optional<Shape> OfRank(std::optional<size_t> rank);

// Multidirectional broadcasting.
std::expected<Shape, std::string> BroadcastShapes(const Shape& a, const Shape& b);

// Of a matrix product, as NumPy has it. Neither is a scalar. The inner sizes are not compared.
std::expected<Shape, std::string> ProductShape(const Shape& a, const Shape& b);

// The shape that a small vector of sizes stands for.
std::expected<std::optional<Shape>, std::string> ShapeFrom(const Value* sizes);

}  // namespace whittle::ops
