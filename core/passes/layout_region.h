#pragma once

#include <deque>
#include <functional>
#include <memory_resource>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/axes/frame.h"
#include "core/axes/nodes.h"

namespace whittle {

// The nodes that must all change if one value is to get another layout. It grows up and down the graph until
// it meets layout nodes, which absorb the change, or nodes that cannot follow, which get a conversion.
class LayoutRegion {
 public:
  // `may_join` bounds the region. It stays inside `graph`.
  LayoutRegion(const Graph& graph, std::function<bool(const Node&)> may_join)
      : graph_(graph), may_join_(std::move(may_join)) {}

  // False if the change meets itself in another form.
  bool Grow(const Value& seed, const axes::Chain& chain);

  std::vector<const Node*> nodes() const;
  // A change can only pay if one layout node meets another, or reaches a constant.
  bool is_promising() const { return !members_.empty() && (absorbers_.size() > 1 || reaches_constant_); }

  // False if some conversion has no nodes for it, or would part a quantizing node from its neighbour.
  bool Emit(Patch& patch);

 private:
  struct Member {
    const Node* node;
    axes::Frame frame;
    const Value* entry;
    axes::Chain chain;
    std::vector<axes::Chain> port_chains;
  };

  struct Conversion {
    std::vector<axes::Step> steps;
    const Value* result;
  };

  bool Assign(const Value& value, const axes::Chain& chain);
  void Visit(const Value& value);
  bool TryToJoin(const Node& node, const Value& entry, const axes::Chain& chain);
  bool IsInside(const Node* node) const { return node != nullptr && index_of_.contains(node); }
  bool IsAbsorber(const Node* node) const;
  bool IsReplaced(const Value& value) const;

  std::vector<size_t> TopologicalOrder() const;
  bool EmitMember(Patch& patch, const Member& member);
  const Value* NewInput(Patch& patch, const Value& value, const axes::Chain& chain, const Node& consumer);
  bool ServeConsumers(Patch& patch, const Value& old_value, const Value& new_value, const axes::Chain& chain);
  static const Value* Convert(Patch& patch, const Value& from, const axes::Chain& chain, const Shape& shape,
                              const Node* absorber);

  const Graph& graph_;
  std::function<bool(const Node&)> may_join_;
  std::pmr::monotonic_buffer_resource memory_;  // The tables only grow, and can be as large as the graph.
  std::pmr::deque<Member> members_{&memory_};
  std::pmr::unordered_map<const Node*, size_t> index_of_{&memory_};
  std::pmr::unordered_map<const Value*, axes::Chain> assigned_{&memory_};
  std::vector<const Value*> unvisited_;
  std::unordered_set<const Node*> absorbers_;
  bool reaches_constant_ = false;
  bool has_conflict_ = false;

  std::pmr::unordered_map<const Value*, const Value*> moved_{&memory_};  // The region's results, in their new layout.
  std::unordered_map<const Value*, std::vector<Conversion>> converted_;
};

}  // namespace whittle
