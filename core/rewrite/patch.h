#pragma once

#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/ir/graph.h"
#include "core/rewrite/rule.h"

namespace whittle {

struct Workspace;

// The replacement that a rule proposes for one node, its root. Nothing in it is part of the graph until the
// driver commits it, so a rule may give up at any point.
class Patch {
 public:
  Patch(Workspace& workspace, const Node& root) : workspace_(workspace), root_(root) {}

  const Value& Constant(Tensor tensor);
  // A node with one output, whose facts are known at once. If the model's opset lacks this form of the
  // operator, the patch is declined.
  const Value& Emit(Op op, const std::vector<const Value*>& inputs, std::vector<Attribute> attributes = {});

  // One value for each output of the root. Outputs that nothing needs may be null or left off the end.
  Outcome Replace(std::vector<const Value*> replacements);
  Outcome Replace(const Value& replacement) { return Replace(std::vector{&replacement}); }
  // Puts the nodes of one of the root's bodies in its place.
  Outcome Inline(const Graph& body);

  // Why the root, whose inputs are all constant, is not a pending constant.
  std::string_view WhyNotFolded() const;

 private:
  friend class Committer;

  Workspace& workspace_;
  const Node& root_;
  std::vector<const Value*> constants_;
  std::vector<const Node*> nodes_;
  std::vector<const Value*> replacements_;
  const Graph* inlined_ = nullptr;
  std::string_view refusal_;
  Result<> status_;
};

}  // namespace whittle
