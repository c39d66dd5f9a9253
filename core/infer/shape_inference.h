#pragma once

#include <stop_token>
#include <unordered_map>
#include <vector>

#include "core/fold/constant_folder.h"
#include "core/ops/op_def.h"
#include "core/ops/schemas.h"

namespace whittle {

// Type and shape inference: keeps each value's facts up to date. It trusts the declared inputs of the main graph and
// derives the rest, since value_info is often stale.
class ShapeInference {
 public:
  ShapeInference(Model& model, const ops::Schemas& schemas, ConstantFolder& folder, std::stop_token stop_token);

  // Derives the facts of a stale node's outputs. Returns the nodes that this made stale in turn.
  Result<std::vector<const Node*>> Refresh(const Node& node);
  // Leaves no node stale.
  Result<> RefreshAll();

  // Makes every node stale if sizes have been found equal since the last call, and says whether they have.
  bool ApplyEqualities();

  // The first node of the main graph that was found to fail in every run, with the cause.
  const std::string& first_fault() const { return first_fault_; }

  // Whether a node of a body, which is still in the model, was found to fail whenever it runs.
  bool HasShapeMismatch() const;

  // True if the node may go when nothing reads it. An unknown operator may do anything, and stays.
  bool IsRemovable(const Node& node) { return IsRemovable(node, 0); }

  const ops::Schemas& schemas() const { return schemas_; }

 private:
  bool IsRemovable(const Node& node, int depth);
  bool IsRemovable(const Graph& graph, int depth);
  ops::Inferred Infer(const Node& node) const;
  Result<std::vector<Type>> InferThroughBody(const Node& call);
  std::vector<const Value*> RefreshBodyInputs(const Node& node);
  Result<std::vector<const Value*>> RefreshOutputs(const Node& node);
  void NoteOutcome(const Node& node, const ops::Inferred& types);
  bool Learn(const Value& value, Type type);
  bool LearnElements(const Value& value, Shape elements);
  Shape Sharpen(const Shape& inferred, const Shape* known);

  Model& model_;
  const ops::Schemas& schemas_;
  ConstantFolder& folder_;
  std::stop_token stop_token_;
  std::unordered_map<const Graph*, bool> removable_functions_;  // By body.
  bool has_new_equalities_ = false;
  std::string first_fault_;
  std::vector<const Node*> mismatches_;
};

}  // namespace whittle
