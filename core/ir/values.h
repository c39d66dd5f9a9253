#pragma once

#include <vector>

#include "core/ir/graph.h"

namespace whittle {

// The data of a constant, of a variable, or of an input's default. Null for any other value, and for a sparse one.
inline const Tensor* StoredTensor(const Value& value) {
  return value.role() == Value::Role::kConstant ? value.contents() : std::get_if<Tensor>(&value.initial());
}

// The inputs, initializers and results of a graph and of those inside it, but for sealed ones.
inline std::vector<const Value*> ValuesUnder(const Graph& outermost) {
  std::vector<const Value*> values;
  for (const Graph* graph : GraphsUnder(outermost, Sealed::kSkip)) {
    values.append_range(graph->inputs());
    values.append_range(graph->initializers());
    for (const Node& node : graph->nodes()) values.append_range(node.outputs());
  }
  std::erase(values, nullptr);
  return values;
}

}  // namespace whittle
