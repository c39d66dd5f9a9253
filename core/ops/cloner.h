// Copies the nodes of a function or of a Loop's body into another graph.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/ir/model.h"

namespace whittle {

class Cloner {
 public:
  // The copies' names start with `prefix`, and their operators take the model's opsets. A function's `call` gives
  // the attributes that its body refers to.
  Cloner(Model& model, std::string prefix, const Node* call = nullptr);

  // `arguments` stand for the body's inputs, and may be null or too few. Returns what stands for its outputs. No
  // node of the body may have a body that the table of operators does not describe.
  std::vector<const Value*> Clone(const Graph& body, const std::vector<const Value*>& arguments, const Node& position);

  // At every depth.
  const std::vector<const Node*>& new_nodes() const { return new_nodes_; }
  const std::vector<const Value*>& new_values() const { return new_values_; }

  // For copying single nodes, into another model too. Later copies read this constant in place of `original`.
  void Store(const Value& original, const Tensor& tensor, const Graph& graph);
  void CloneNode(const Node& node, const Node& position);
  std::vector<const Value*> CopiesOf(std::vector<const Value*> values) const;

 private:
  std::vector<const Value*> CloneContents(const Graph& body, const Node& position);
  const Graph& CloneBody(const Graph& body);

  Model& model_;
  std::string prefix_;
  const Node* call_;
  std::unordered_map<const Value*, const Value*> copies_;
  std::vector<const Node*> new_nodes_;
  std::vector<const Value*> new_values_;  // Constants and outputs.
};

// About what one copy of a body adds to the model.
int64_t EstimateCopyBytes(const Model& model, const Graph& body, size_t prefix_length);

// False if the body, or one inside it, has what a Cloner cannot copy.
bool CanBeCloned(const Graph& body);

}  // namespace whittle
