#pragma once

#include <string_view>
#include <vector>

#include "core/api/options.h"
#include "core/base/error.h"
#include "core/ir/graph.h"
#include "core/rewrite/rule.h"

// Builders take temporaries and return references into the model, which GCC takes for references to the temporaries.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wdangling-reference"
#endif

namespace whittle {

class Model;
class PassContext;

// New nodes, and the values whose uses they take over. Nothing in it is part of the graph until it is
// committed, so a rule may give up at any point. What the change leaves unread goes with it.
class Patch {
 public:
  Patch(PassContext& context, const Node& root);

  // Of the standard domain.
  int64_t opset() const;
  const Options& options() const;
  const Graph& main_graph() const;

  // What is emitted from now on goes before this node. At first that is the root.
  void MoveTo(const Node& position) { position_ = &position; }
  const Value& Constant(Tensor tensor);
  // The facts of a new node are known at once. If the model's opset lacks this form of the operator, the
  // patch is declined. The model comes to import the operator's domain.
  const Node& Emit(Operation operation, const std::vector<const Value*>& inputs, size_t outputs);
  const Value& Emit(Op op, const std::vector<const Value*>& inputs, std::vector<Attribute> attributes = {});

  // For a value that the patch computes from constants, to take the place of the operand `old` if there is one. The
  // patch is declined unless the value can be evaluated and there is room to store it.
  const Value& Precompute(const Value& value, const Value* old);
  // Whether an earlier patch made this pending constant in that way.
  bool IsPrecomputed(const Value& value) const;

  // The patch is declined, whatever the rule goes on to do.
  void Refuse(const Refusal& refusal) { refusal_ = refusal; }
  // ONNX Runtime makes this rewrite itself when it loads a model, so it may be made on the way into a quantizer.
  void MarkAsOrtFusion() { is_ort_fusion_ = true; }

  // For a patch that replaces more than its root. No replacement may be, or depend on, a value that is replaced.
  void Substitute(const Value& old_value, const Value& replacement);
  Outcome Done();

  // One value for each output of the root. Outputs that nothing needs may be null or left off the end.
  Outcome Replace(const std::vector<const Value*>& replacements);
  Outcome Replace(const Value& replacement) { return Replace(std::vector{&replacement}); }
  // Puts the nodes of one of the root's bodies in its place.
  Outcome Inline(const Graph& body);

  // Why the root, whose inputs are all constant, is not a pending constant.
  Refusal WhyNotFolded() const;
  // True if the interpreter, and not a kernel, would have to evaluate it.
  bool LacksKernel() const;

  std::vector<const Node*> new_nodes() const;

  // What would go if the patch were committed, apart from the contents of bodies.
  struct DeadCode {
    std::vector<const Node*> nodes;
    std::vector<const Value*> constants;
  };
  DeadCode FindDeadCode() const;

 private:
  friend class Committer;

  template <class Item>
  struct Placed {
    const Item* item;
    const Node* position;
  };
  struct Substitution {
    const Value* old_value;
    const Value* replacement;
  };

  int64_t BytesFreedWith(const Value* operand, int depth) const;

  PassContext& context_;
  Model& model_;  // Only for what is in no graph yet.
  const Node& root_;
  const Node* position_;
  std::vector<Placed<Value>> constants_;
  std::vector<Placed<Node>> nodes_;
  std::vector<Substitution> substitutions_;
  std::vector<const Value*> precomputed_;
  int64_t reserved_bytes_ = 0;  // What storing those adds, less what it frees.
  const Graph* inlined_ = nullptr;
  bool is_ort_fusion_ = false;
  MaybeRefusal refusal_;
  Result<> status_;
};

}  // namespace whittle
