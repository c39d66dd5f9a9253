// Which operands and results must have one type, and so are converted together or not at all.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/ir/model.h"
#include "core/ops/op_def.h"
#include "core/ops/schemas.h"

namespace whittle::convert {

struct TypeChange {
  DType from;
  DType to;
  std::set<std::string> interface;  // The main graph's inputs and outputs that change too.
};

// Only values of the old type have groups. A plain node is one group. An If, a Loop or a Scan has one for each value
// that it hands to its bodies or takes from them.
class TypeGroups {
 public:
  using Id = size_t;
  static constexpr Id kKept = 0;       // It has no form in the new type.
  static constexpr Id kConverted = 1;  // The request says so.
  static constexpr Id kEither = 2;     // An operand that takes both types, or a constant, which can be stored in both.

  // The model's facts must have been inferred.
  TypeGroups(const Model& model, const ops::Schemas& schemas, TypeChange change);

  const TypeChange& change() const { return change_; }
  // Every Id is below this.
  size_t count() const { return members_.size(); }
  // Those of the old type, in every graph that is not sealed.
  std::span<const Value* const> values() const { return values_; }
  // The plain nodes that compute in the old type, in the order of the graph.
  std::span<const Node* const> nodes() const { return nodes_; }

  Id Of(const Value& value) const { return of_value_[value.id()]; }
  Id Of(const Node& node) const { return of_node_[node.id()]; }
  Id Of(const Node& node, size_t slot) const;
  Id Of(const Use& use) const { return Of(use.user(), use.slot()); }
  // The results, and the inputs of bodies, that a group has.
  std::span<const Value* const> ValuesIn(Id group) const { return members_[group]; }

  // For one of nodes() that is in kKept.
  const char* WhyKept(const Node& node) const { return why_kept_[node.id()]; }

 private:
  struct Operand {
    const Node* node;
    size_t slot;
  };

  bool IsSubject(const Value* value) const { return value != nullptr && value->dtype() == change_.from; }
  Id NewGroup();
  void Assign(const Operand& operand, Id group);
  void Assign(const Value& value, Id group);
  void AddSources(const Graph& graph);
  void AddPlain(const Node& node);
  const char* FindObstacle(const Node& node) const;
  bool CanChange(const Node& node, ops::Schemas::Side side, size_t slot) const;
  void AddControlFlow(const Node& node);
  void Tie(const Node& owner, const std::vector<Operand>& operands, const std::vector<const Value*>& values);

  const ops::Schemas& schemas_;
  TypeChange change_;
  std::vector<const Value*> values_;
  std::vector<const Node*> nodes_;
  std::vector<std::vector<const Value*>> members_;
  // By id.
  std::vector<Id> of_value_;
  std::vector<Id> of_node_;
  std::vector<std::vector<Id>> of_operand_;
  std::vector<const char*> why_kept_;
};

inline bool IsControlFlow(const Node& node) {
  return node.op() == Op::kIf || node.op() == Op::kLoop || node.op() == Op::kScan || node.op() == Op::kReturn;
}

}  // namespace whittle::convert
