// Reads a node's parameters, however its opset spells them.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.h"

namespace whittle::ops {

// The contents of a small constant of integers or bools. Nothing for any other value, or for null.
std::optional<Ints> KnownInts(const Value* value);
// The same, for a constant of one element.
std::optional<int64_t> KnownInt(const Value* value);

// The number that every element of a small constant is, exactly. Nothing for an empty one, or for NaN.
std::optional<double> FillOf(const Value* value);

// The length of a vector, if it is known and small.
std::optional<size_t> KnownLength(const Value* value);

// A list that older opsets give as an attribute and newer ones as an input.
struct IntList {
  bool is_given = false;
  std::optional<Ints> values;  // Nothing if it is not given, or only known at run time.
};
IntList ListOf(const Node& node, std::string_view attribute, size_t slot);

// 0, 1, ... up to the rank.
Ints AllAxes(size_t rank);

// Turns negative axes into their index from the front. An error if one is out of range or named twice.
std::expected<size_t, std::string> ResolveAxis(int64_t axis, size_t rank);
std::expected<std::vector<size_t>, std::string> ResolveAxes(const Ints& axes, size_t rank);
// The same, as one flag for each axis.
std::expected<std::vector<bool>, std::string> MarkAxes(const Ints& axes, size_t rank);

// The node's `axis` attribute, for an input of this rank.
std::expected<size_t, std::string> AxisOf(const Node& node, size_t rank);

// The `axis` of a Softmax or LogSoftmax. Before opset 13 it is the first of all that are normalized together.
int64_t SoftmaxAxis(const Node& softmax);
inline bool FlattensForSoftmax(const Node& softmax) { return softmax.opset() < 13; }

// A Transpose's `perm`, which by default reverses the axes. Nothing if it needs a rank that is unknown.
std::optional<Ints> PermutationOf(const Node& transpose);

// The axes [first, last) that a Shape node reports, of an input of the given rank.
struct AxisRange {
  size_t first = 0;
  size_t last = 0;
};
AxisRange ReportedAxes(const Node& shape, size_t rank);

// The branch of an If for a condition. Null if the node is malformed.
const Graph* BranchOf(const Node& if_node, bool condition);

// Of a Loop or a Scan. Null for any other node, or a malformed one.
const Graph* BodyOf(const Node& node);

// The node that makes `value`, if it is of this operator.
const Node* ProducerIf(const Value* value, Op op);

bool MayBeEmpty(const Value& tensor);

// Whether a Loop's body returns one of its inputs, or a copy of it, as the same input of the next iteration.
bool HandsOn(const Graph& body, size_t input);

// Whether a Loop's condition is true from the start, and stays so.
bool NeverStopsEarly(const Node& loop, const Graph& body);

}  // namespace whittle::ops
