#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/ir/model.h"

namespace whittle {

// The names that values and graph outputs have in a file. A value keeps its label unless a graph output
// gives it another or the label is taken in its scope, so a rewrite never has to think of names.
class Names {
 public:
  explicit Names(const Model& model);

  const std::string& Of(const Value& value) const { return of_value_[value.id()]; }
  // An output whose name differs from its value's needs an Identity.
  const std::vector<std::string>& OutputsOf(const Graph& graph) const { return of_outputs_.at(&graph); }

 private:
  void NameScope(const Graph& graph);
  void NameInterface(const Graph& graph, std::vector<std::string>& claimed);
  // `value` is null for the result of an Identity that export adds.
  bool IsFree(const std::string& name, const Value* value) const;
  std::string Claim(const std::string& wanted, const Value* value, std::vector<std::string>& claimed);
  bool HidesCapturedValue(const Graph& body, const std::string& name) const;

  int64_t opset_;
  std::vector<std::string> of_value_;
  std::unordered_map<const Graph*, std::vector<std::string>> of_outputs_;
  std::unordered_map<std::string, int> in_scope_;
  std::unordered_set<std::string> of_constants_;  // In all bodies so far.
  std::unordered_map<std::string, int> last_suffix_;
};

}  // namespace whittle
