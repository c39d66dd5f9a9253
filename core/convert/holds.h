#pragma once

#include <cstddef>
#include <map>

#include "core/ir/graph.h"

namespace whittle::convert {

// What must keep its type, and why. Users read the reasons. The first that is given for a node or a value stays.
class Holds {
 public:
  void Add(const Node& node, const char* reason) { nodes_.emplace(node.id(), reason); }
  // It holds the value's producer and all its consumers.
  void Add(const Value& value, const char* reason) { values_.emplace(value.id(), reason); }

  // Null if there is none.
  const char* On(const Node& node) const { return Find(nodes_, node.id()); }
  const char* On(const Value& value) const { return Find(values_, value.id()); }

 private:
  using Reasons = std::map<size_t, const char*>;

  static const char* Find(const Reasons& reasons, size_t id) {
    const auto found = reasons.find(id);
    return found == reasons.end() ? nullptr : found->second;
  }

  Reasons nodes_;
  Reasons values_;
};

}  // namespace whittle::convert
