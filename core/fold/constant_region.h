#pragma once

#include <cstdint>
#include <queue>
#include <span>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/ir/model.h"

namespace whittle {

// Groups the pending nodes. Two belong together if one reads the other or both read the same large constant,
// since whether a weight is freed depends on all of its consumers. Each group is in topological order.
// A node that `stays` is in none.
std::vector<std::vector<const Node*>> FindConstantRegions(const Model& model, bool (*stays)(const Node&));

// A choice of which nodes of a region to fold and which to keep for run time, with what that costs in bytes.
// It starts by folding all that can be folded.
class FoldChoice {
 public:
  FoldChoice(const Model& model, std::span<const Node* const> region);

  // The size of the values to store, less that of the constants and nodes that go.
  int64_t growth() const { return growth_; }
  // The values that must be stored: those of a folded node that something reads at run time.
  std::vector<const Value*> Frontier() const;

  // Keeps the node of the largest value to store, whose inputs must then be stored instead.
  // Null if nothing is left to store.
  const Node* KeepLargest();

 private:
  void Keep(const Node& node);
  bool IsStored(const Value* value) const;
  void Store(const Value& value);

  const Model& model_;
  std::span<const Node* const> region_;
  std::unordered_set<const Node*> folded_;
  std::unordered_map<const Value*, size_t> folded_reads_;
  std::priority_queue<std::tuple<int64_t, size_t, const Value*>> stored_;  // By size, then id.
  int64_t growth_ = 0;
};

}  // namespace whittle
