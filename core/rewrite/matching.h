// Small questions that many rules ask.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/ops/operands.h"

namespace whittle {

// The node that makes `value`, if nothing but one node of its own graph reads it. Merging it into a consumer in a
// Loop's body would repeat its work.
inline const Node* SoleProducer(const Value* value) {
  if (value == nullptr || !value->has_one_use() || value->is_pinned()) return nullptr;
  return (*value->uses().begin()).user().graph() == value->graph() ? value->producer() : nullptr;
}

inline const Node* SoleProducerIf(const Value* value, Op op) {
  return SoleProducer(value) == nullptr ? nullptr : ops::ProducerIf(value, op);
}

// The `axis` of a Concat, Split or Gather, from the front. Nothing if the rank is unknown or it is out of range.
inline std::optional<size_t> AxisOf(const Node& node) {
  const Shape* shape = node.input(0)->shape();
  const auto axis = ops::AxisOf(node, shape == nullptr ? 0 : shape->size());
  return axis ? std::optional(*axis) : std::nullopt;
}

inline bool HaveSameShape(const Value& a, const Value& b) {
  return a.shape() != nullptr && b.shape() != nullptr && ProvablyEqual(*a.shape(), *b.shape());
}

// The finite number in an operand of one element that cannot broadcast the node's other operand.
inline std::optional<double> ScalarOperand(const Node& node, size_t slot) {
  const Value* operand = node.input(slot);
  const auto number = operand == nullptr || operand->contents() == nullptr || operand->contents()->count() != 1
                          ? std::nullopt
                          : ops::FillOf(operand);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  const Shape* other = node.input(slot == 0 ? 1 : 0)->shape();
  return operand->shape()->size() <= (other == nullptr ? 0 : other->size()) ? number : std::nullopt;
}

// The one node that reads `value`, if it is in the value's own graph.
inline const Node* SoleConsumer(const Value& value) {
  const Node* consumer = value.has_one_use() && !value.is_pinned() ? &(*value.uses().begin()).user() : nullptr;
  return consumer != nullptr && consumer->graph() == value.graph() ? consumer : nullptr;
}

// Of a node with two operands, the one that is not `known`. Null if neither is.
inline const Value* OtherOperand(const Node& node, const Value* known) {
  return node.input(0) == known ? node.input(1) : node.input(1) == known ? node.input(0) : nullptr;
}

inline bool HasRank(const Value* value, size_t rank) {
  return value != nullptr && value->shape() != nullptr && value->shape()->size() == rank;
}

// An initializer that is also an input.
inline bool IsOverridable(const Value* value) {
  return value != nullptr && value->role() == Value::Role::kInput && std::holds_alternative<Tensor>(value->initial());
}

// It is constant, or would be under --freeze-initializers.
inline bool IsParameter(const Value* value) {
  return value != nullptr && (value->is_constant() || IsOverridable(value));
}

}  // namespace whittle
