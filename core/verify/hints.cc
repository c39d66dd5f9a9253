#include "core/verify/hints.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "core/onnx/metadata.h"

namespace whittle::verify {
namespace {

std::vector<double> FloatsOf(const Node& node, std::string_view attribute) {
  if (const auto* floats = node.attribute<std::vector<float>>(attribute)) return {floats->begin(), floats->end()};
  const auto* tensor = node.attribute<Tensor>(attribute);
  return (tensor == nullptr ? std::nullopt : tensor->AsDoubles()).value_or(std::vector<double>());
}

// The constant that an input is first compared with, or centred by.
std::vector<double> CentresOf(const Node& node) {
  constexpr std::array kCentring = {Op::kSub, Op::kGreater, Op::kGreaterOrEqual, Op::kLess, Op::kLessOrEqual};
  if (!std::ranges::contains(kCentring, node.op())) return FloatsOf(node, "offset");
  const Tensor* constant = node.input(1)->contents();
  return (constant == nullptr ? std::nullopt : constant->AsDoubles()).value_or(std::vector<double>());
}

void Add(int64_t feature, double number, Hints& hints) {
  if (!std::isfinite(number)) return;
  hints.numbers.push_back(number);
  if (feature >= 0) hints.by_feature[feature].push_back(number);
}

void AddNumbers(const Node& node, Hints& hints) {
  const std::vector<double> centres = CentresOf(node);
  for (const auto [feature, centre] : std::views::enumerate(centres))
    Add(centres.size() > 1 ? feature : -1, centre, hints);
  const Ints features = node.attribute_or("nodes_featureids", Ints());
  for (const char* name : {"nodes_values", "nodes_values_as_tensor", "nodes_splits"}) {
    // Leaves have a threshold of 0.
    for (const auto [feature, threshold] : std::views::zip(features, FloatsOf(node, name))) {
      if (threshold != 0) Add(feature, threshold, hints);
    }
  }
  const std::vector<double> vectors = FloatsOf(node, "support_vectors");
  const Shape* shape = node.input(0) == nullptr ? nullptr : node.input(0)->shape();
  const int64_t width = shape == nullptr || shape->empty() ? 0 : shape->back().number().value_or(0);
  for (const auto [index, number] : std::views::enumerate(vectors)) Add(width > 0 ? index % width : -1, number, hints);
}

void AddCategories(const Node& node, Hints& hints) {
  const Tensor* compared = node.op() == Op::kEqual ? node.input(1)->contents() : nullptr;
  if (compared != nullptr && compared->is_small()) hints.categories.append_range(compared->AsInts().value_or(Ints()));
  for (const char* name : {"cats_int64s", "keys_int64s", "pool_int64s"})
    hints.categories.append_range(node.attribute_or(name, Ints()));
  for (const char* name : {"cats_strings", "classes_strings", "keys_strings", "pool_strings"}) {
    if (const Attribute* list = node.FindAttribute(name)) hints.words.append_range(StringsOf(*list));
  }
}

}  // namespace

Hints HintsIn(const Model& model) {
  Hints hints;
  for (const Node* node : NodesUnder(model.graph(), Sealed::kInclude)) {
    AddNumbers(*node, hints);
    AddCategories(*node, hints);
  }
  return hints;
}

}  // namespace whittle::verify
