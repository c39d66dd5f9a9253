#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/eval/discontinuities.h"
#include "core/eval/runner.h"
#include "core/ir/model.h"
#include "core/ops/lowering.h"

namespace whittle {

// Decides which nodes are pending constants, and evaluates them. It gives values their contents and leaves
// the graph as it is: which results are worth storing is for the passes to say.
class Folder {
 public:
  Folder(Model& model, Runner& runner, Discontinuities& discontinuities, Numerics numerics, Observer& observer);

  // For a node whose inputs are all constant and whose output types are inferred: marks its outputs as
  // pending if it can be evaluated, and evaluates small ones at once.
  Result<> Admit(const Node& node);

  // Gives contents to pending values, with one plan for all that they hang on. A node that fails is left
  // in the graph with a warning, and it and its dependants are pending no more.
  Result<> Evaluate(std::span<const Value* const> values);

  bool HasFailed(const Node& node) const { return failed_.contains(node.id()); }
  // Whether only the want of a kernel keeps a node from being evaluated, if its operands are constant.
  bool LacksKernel(const Node& node) const;
  // Gives such a node's outputs their contents, from a model of `nodes` nodes that computes them. Their users become
  // stale. Returns why it could not, or nothing.
  Result<std::string_view> Interpret(const Node& node, const Model& alone, int64_t nodes);

  // The largest array that one node may make.
  int64_t most_elements() const { return most_elements_; }

  // Leaves a node with constant inputs in the graph, with a warning.
  void GiveUp(const Node& node, std::string_view cause);

  // Why a node with constant inputs is not pending.
  std::string_view RefusalOf(const Node& node) const;

 private:
  std::string_view FindRefusal(const Node& node, ops::Lowering& trial) const;
  Result<bool> TryToEvaluate(std::vector<const Value*> values);
  // Gives the values their contents. False if a node failed.
  Result<bool> Run(ops::Lowering& lowering, std::span<const Node* const> cone,
                   std::span<const Node* const> node_of_step, std::span<const Value* const> values);

  Model& model_;
  Runner& runner_;
  Discontinuities& discontinuities_;
  Numerics numerics_;
  Observer& observer_;
  int64_t most_elements_;
  std::unordered_map<size_t, std::string_view> refusals_;  // By node id.
  std::unordered_set<size_t> failed_;
  std::unordered_map<size_t, std::string_view> uninterpreted_;  // By node id.
};

inline constexpr std::string_view kTooCostly = "it would take too much memory or time";

bool HasConstantInputs(const Node& node);
// True if every output has a static shape of few elements.
bool HasSmallOutputs(const Node& node);

}  // namespace whittle
