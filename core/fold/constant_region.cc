#include "core/fold/constant_region.h"

#include <algorithm>
#include <numeric>

namespace whittle {
namespace {

bool IsPending(const Node& node) {
  return std::ranges::any_of(node.outputs(),
                             [](const Value* value) { return value != nullptr && value->facts().is_pending; });
}

bool CanBeFolded(const Node& node) {
  const auto is_obstacle = [](const Value* value) {
    return value != nullptr && (value->is_pinned() || !value->facts().is_pending);
  };
  return node.is_needed() && std::ranges::none_of(node.outputs(), is_obstacle);
}

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::ranges::iota(parents_, 0); }

  size_t Find(size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void Join(size_t a, size_t b) { parents_[Find(a)] = Find(b); }

 private:
  std::vector<size_t> parents_;
};

}  // namespace

std::vector<std::vector<const Node*>> FindConstantRegions(const Model& model, bool (*stays)(const Node&)) {
  std::vector<const Node*> pending = NodesUnder(model.graph(), Sealed::kSkip);
  std::erase_if(pending, [&](const Node* node) { return !IsPending(*node) || stays(*node); });

  DisjointSets sets(pending.size());
  std::unordered_map<const Value*, size_t> first_to_touch;
  for (size_t i = 0; i < pending.size(); ++i) {
    for (const Value* input : pending[i]->inputs()) {
      if (input == nullptr || (input->role() == Value::Role::kConstant && input->contents()->is_small())) continue;
      sets.Join(i, first_to_touch.emplace(input, i).first->second);
    }
    for (const Value* output : pending[i]->outputs()) first_to_touch.emplace(output, i);
  }

  std::vector<std::vector<const Node*>> regions;
  std::unordered_map<size_t, size_t> region_of_set;
  for (size_t i = 0; i < pending.size(); ++i) {
    const auto [entry, is_new] = region_of_set.emplace(sets.Find(i), regions.size());
    if (is_new) regions.emplace_back();
    regions[entry->second].push_back(pending[i]);
  }
  return regions;
}

FoldChoice::FoldChoice(const Model& model, std::span<const Node* const> region) : model_(model), region_(region) {
  for (const Node* node : region_) {
    if (!CanBeFolded(*node)) continue;
    folded_.insert(node);
    growth_ -= Model::EstimateBytes(*node);
    for (const Value* input : node->inputs()) {
      if (input == nullptr) continue;
      const bool is_freed = ++folded_reads_[input] == input->use_count() && !input->is_pinned();
      if (is_freed && input->role() == Value::Role::kConstant) growth_ -= model_.EstimateBytes(*input);
    }
  }
  for (const Value* value : Frontier()) Store(*value);
}

std::vector<const Value*> FoldChoice::Frontier() const {
  std::vector<const Value*> frontier;
  for (const Node* node : region_) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(frontier),
                         [&](const Value* value) { return IsStored(value); });
  }
  return frontier;
}

const Node* FoldChoice::KeepLargest() {
  for (; !stored_.empty(); stored_.pop()) {
    const Value* largest = std::get<const Value*>(stored_.top());
    if (!IsStored(largest)) continue;
    Keep(*largest->producer());
    return largest->producer();
  }
  return nullptr;
}

void FoldChoice::Keep(const Node& node) {
  growth_ += Model::EstimateBytes(node);
  for (const Value* output : node.outputs()) {
    if (IsStored(output)) growth_ -= model_.EstimateBytes(*output);
  }
  folded_.erase(&node);
  for (const Value* input : node.inputs()) {
    if (input == nullptr) continue;
    const bool was_unread = folded_reads_[input]-- == input->use_count() && !input->is_pinned();
    if (was_unread && input->role() == Value::Role::kConstant) growth_ += model_.EstimateBytes(*input);
    if (was_unread && IsStored(input)) Store(*input);
  }
}

bool FoldChoice::IsStored(const Value* value) const {
  if (value == nullptr || !folded_.contains(value->producer())) return false;
  const auto reads = folded_reads_.find(value);
  return value->use_count() > (reads == folded_reads_.end() ? 0 : reads->second);
}

void FoldChoice::Store(const Value& value) {
  const int64_t bytes = model_.EstimateBytes(value);
  growth_ += bytes;
  stored_.emplace(bytes, value.id(), &value);
}

}  // namespace whittle
