#include "core/quantize/absorption.h"

#include <algorithm>
#include <set>

#include "core/ops/views.h"

namespace whittle::quantize {
namespace {

bool IsVectorOf(const Value* value, int64_t k) {
  const Tensor* tensor = value != nullptr && value->role() == Value::Role::kConstant ? value->contents() : nullptr;
  return tensor != nullptr && tensor->dtype() == DType::kFloat && tensor->count() == k && !tensor->shape().empty() &&
         tensor->shape().back() == k;
}

// A bias that is there must be divided too.
std::optional<Absorber> WithBias(std::optional<Absorber> absorber, const Node& node, size_t slot, int64_t k) {
  if (!absorber || node.input(slot) == nullptr) return absorber;
  if (!IsVectorOf(node.input(slot), k)) return std::nullopt;
  absorber->vectors.emplace_back(&node, slot);
  return absorber;
}

}  // namespace

AbsorberFinder::AbsorberFinder(std::span<const Weight> weights) : weights_(weights) {
  for (size_t number = 0; number < weights.size(); ++number) {
    for (const Site& site : weights[number].sites) {
      if (site.role == Site::Role::kProduct && !weights[number].is_kept()) weight_of_product_[site.node] = number;
    }
  }
}

std::optional<std::vector<Absorber>> AbsorberFinder::Find(const InputGroup& group) const {
  const auto is_smoothed = [&](const Use& use) { return use.slot() == 0 && weight_of_product_.contains(&use.user()); };
  std::vector<Absorber> absorbers;
  std::set<const Value*> seen;
  for (const Node* reader : group.readers) {
    const Value& value = *reader->input(0);
    if (!seen.insert(&value).second) continue;
    std::optional<Absorber> absorber =
        std::ranges::all_of(value.uses(), is_smoothed) ? FindAbove(value, group.k, 0) : std::nullopt;
    if (!absorber) return std::nullopt;
    absorbers.push_back(std::move(*absorber));
  }
  return absorbers;
}

std::optional<Absorber> AbsorberFinder::FindAbove(const Value& value, int64_t k, int depth) const {
  constexpr int kMaxDepth = 6;
  const Node* node = value.producer();
  if (node == nullptr || value.is_pinned() || value.dtype() != DType::kFloat || depth > kMaxDepth) return std::nullopt;
  const auto above = [&](size_t slot) {
    return node->input(slot)->has_one_use() ? FindAbove(*node->input(slot), k, depth + 1) : std::nullopt;
  };
  const auto scaled = [&](size_t slot) {
    return IsVectorOf(node->input(slot), k) ? std::optional(Absorber{.vectors = {{node, slot}}}) : std::nullopt;
  };
  switch (node->op()) {
    case Op::kLayerNormalization:
    case Op::kRMSNormalization:
      return &value == node->output(0) ? WithBias(scaled(1), *node, 2, k) : std::nullopt;
    case Op::kMul:
      return scaled(1).or_else([&] { return scaled(0); }).or_else([&] { return above(1); }).or_else([&] {
        return above(0);
      });
    case Op::kAdd:
      return IsVectorOf(node->input(1), k) ? WithBias(above(0), *node, 1, k) : WithBias(above(1), *node, 0, k);
    case Op::kRelu:
      return above(0);
    default:
      return FindInProduct(*node, k);
  }
}

std::optional<Absorber> AbsorberFinder::FindInProduct(const Node& product, int64_t k) const {
  const auto found = weight_of_product_.find(&product);
  if (found == weight_of_product_.end()) return std::nullopt;
  const Weight& weight = weights_[found->second];
  if (weight.sites.size() > 1 || weight.matrix.rows != k) return std::nullopt;
  return WithBias(Absorber{.weight = found->second}, product, 2, k);
}

}  // namespace whittle::quantize
