#include "core/ops/calls.h"

#include <algorithm>

namespace whittle::ops {
namespace {

const Attribute* Argument(const Node& call, const std::string& name) {
  if (const Attribute* given = call.FindAttribute(name)) return given;
  const std::vector<Attribute>& defaults = call.operation().callee->defaults;
  const auto found = std::ranges::find(defaults, name, &Attribute::name);
  return found == defaults.end() ? nullptr : &*found;
}

}  // namespace

std::vector<Attribute> BoundAttributes(const Node& node, const Node& call) {
  std::vector<Attribute> bound;
  for (const Attribute& attribute : node.operation().attributes) {
    const Attribute* given = attribute.reference.empty() ? &attribute : Argument(call, attribute.reference);
    if (given != nullptr) bound.push_back({.name = attribute.name, .value = given->value, .extras = given->extras});
  }
  return bound;
}

std::optional<Tensor> ConstantOf(const Operation& operation) {
  if (!operation.is_standard() || operation.op_type != "Constant" || operation.attributes.size() != 1)
    return std::nullopt;
  const auto& [name, value, extras, reference] = operation.attributes.front();
  if (const auto* tensor = std::get_if<Tensor>(&value); tensor != nullptr && name == "value") return *tensor;
  if (const auto* one = std::get_if<int64_t>(&value); one != nullptr && name == "value_int")
    return Tensor::OfInts(DType::kInt64, {}, {one, 1});
  if (const auto* one = std::get_if<float>(&value); one != nullptr && name == "value_float")
    return Tensor::OfFloats({}, {one, 1});
  if (const auto* list = std::get_if<Ints>(&value); list != nullptr && name == "value_ints")
    return Tensor::OfInts(DType::kInt64, {std::ssize(*list)}, *list);
  if (const auto* list = std::get_if<std::vector<float>>(&value); list != nullptr && name == "value_floats")
    return Tensor::OfFloats({std::ssize(*list)}, *list);
  return std::nullopt;
}

}  // namespace whittle::ops
