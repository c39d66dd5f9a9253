#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/fold/discontinuities.h"
#include "core/fold/plan_executor.h"
#include "core/ir/model.h"
#include "core/ops/plan_builder.h"

namespace whittle {

// Constant folding: decides which nodes are pending constants, and evaluates them. It gives values their contents and
// leaves the graph as it is: which results are worth storing is for the passes to say.
class ConstantFolder {
 public:
  ConstantFolder(Model& model, PlanExecutor& executor, Discontinuities& discontinuities, Numerics numerics,
                 Observer& observer);

  // For a node whose inputs are all constant and whose output types are inferred: marks its outputs as
  // pending if it can be evaluated, and evaluates small ones at once.
  Result<> Admit(const Node& node);

  // Gives contents to pending values, with one plan for all that they depend on. A node that fails is left
  // in the graph with a warning, and it and its dependants are pending no more.
  Result<> Evaluate(std::span<const Value* const> values);

  bool HasFailed(const Node& node) const { return failed_.contains(node.id()); }
  // Whether only the want of a kernel keeps a node from being evaluated, if its operands are constant.
  bool LacksKernel(const Node& node) const;
  // Computes such a node's outputs, from a model of `nodes` nodes that has them as its own.
  Result<Interpreter::Outcome> Interpret(const Node& node, const Model& alone, int64_t nodes);
  // Makes those tensors the contents of its outputs, whose consumers become stale.
  void Adopt(const Node& node, std::span<const Tensor> tensors);
  // Whether the interpreter computed the node's outputs, or pending constants that they depend on.
  bool DependsOnInterpreter(const Node& node) const { return interpreted_.contains(node.id()); }

  // The largest array that one node may make.
  int64_t max_elements() const { return max_elements_; }

  // Leaves a node with constant inputs in the graph, with a warning.
  void GiveUp(const Node& node, std::string_view cause);

  // Why a node with constant inputs is not pending.
  Refusal RefusalOf(const Node& node) const;

 private:
  MaybeRefusal FindRefusal(const Node& node, ops::PlanBuilder& trial) const;
  MaybeRefusal FindFault(const Node& node, std::span<const Tensor> tensors) const;
  Result<bool> TryToEvaluate(std::vector<const Value*> values);
  // Gives the values their contents. False if a node failed.
  Result<bool> Run(ops::PlanBuilder& builder, std::span<const Node* const> cone,
                   std::span<const Node* const> node_of_step, std::span<const Value* const> values);

  Model& model_;
  PlanExecutor& executor_;
  Discontinuities& discontinuities_;
  Numerics numerics_;
  Observer& observer_;
  int64_t max_elements_;
  std::unordered_map<size_t, Refusal> refusals_;  // By node id.
  std::unordered_set<size_t> failed_;
  std::unordered_map<size_t, Refusal> uninterpreted_;  // By node id.
  std::unordered_set<size_t> interpreted_;
};

inline constexpr Refusal kTooCostly = "it would take too much memory or time";

bool HasConstantInputs(const Node& node);
// True if every output has a static shape of few elements.
bool HasSmallOutputs(const Node& node);

}  // namespace whittle
