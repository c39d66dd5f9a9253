// Small integer and boolean tensors carry symbolic contents, which is what lets shape subgraphs be understood.
#pragma once

#include <optional>
#include <vector>

#include "core/ir/graph.h"

namespace whittle::ops {

// The elements of a small integer or boolean tensor of static shape, in order. Any of them may be unknown.
// Nothing for another value, or for null.
std::optional<Shape> ElementsOf(const Value* value);
// For a tensor of one element. Otherwise unknown.
Dim ElementOf(const Value* value);

// True if every element of every output is known in terms of sizes.
bool IsInShapeSubgraph(const Node& node);

// What can be said of the elements of each output of a node whose types are inferred.
std::vector<std::optional<Shape>> InferElements(const Node& node);

}  // namespace whittle::ops
