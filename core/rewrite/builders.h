// Emits operators in the spelling of the model's opset, so that no rule needs to know it.
#pragma once

#include <string>
#include <vector>

#include "core/rewrite/patch.h"

namespace whittle {

// A vector of int64.
const Value& IntsConstant(Patch& patch, const Ints& values);

// A number in a floating-point type, rounded as a Cast does.
const Value& FloatConstant(Patch& patch, DType dtype, double value, const Ints& shape = {});

// The node of a graph before which a value that it can see is first available.
const Node& FirstPositionAfter(const Value& value, const Graph& graph);

// Squeeze or Unsqueeze.
const Value& EmitWithAxes(Patch& patch, Op op, const Value& x, const Ints& axes);
const Node& EmitSplit(Patch& patch, const Value& x, int64_t axis, const Ints& sizes);
const Value& EmitSlice(Patch& patch, const Value& x, int64_t axis, int64_t start, int64_t end);
// A Reduce operator that drops its axes.
const Value& EmitReduce(Patch& patch, Op op, const Value& x, const Ints& axes);
const Value& EmitReshape(Patch& patch, const Value& x, const Ints& target);
const Value& EmitTranspose(Patch& patch, const Value& x, const Ints& perm);
const Value& EmitConcat(Patch& patch, const std::vector<const Value*>& parts, int64_t axis);
// `x` itself if it has the type.
const Value& EmitCast(Patch& patch, const Value& x, DType dtype);
// One size of `x`, as a vector.
const Value& EmitSize(Patch& patch, const Value& x, int64_t axis);

inline bool ReshapeHasAllowZero(int64_t opset) { return opset >= 14; }
inline bool ShapeHasStartAndEnd(int64_t opset) { return opset >= 15; }
inline bool MinTakesIntegers(int64_t opset) { return opset >= 12; }
inline bool GemmBiasIsOptional(int64_t opset) { return opset >= 11; }
inline bool ClipTakesInputs(int64_t opset) { return opset >= 11; }

// A copy of a node, with its name and notes, to be changed and then emitted.
class NodeBuilder {
 public:
  NodeBuilder(Patch& patch, const Node& original);

  NodeBuilder& SetInput(size_t slot, const Value* value);
  NodeBuilder& SetInputs(std::vector<const Value*> values);
  NodeBuilder& SetInts(size_t slot, const Ints& values) { return SetInput(slot, &IntsConstant(patch_, values)); }
  NodeBuilder& Set(const std::string& name, Attribute::Content value);
  NodeBuilder& Unset(const std::string& name);
  // Of a Slice or a Reduce node.
  NodeBuilder& SetAxes(const Ints& axes);
  // Of a Slice. An opset with no steps takes only 1.
  NodeBuilder& SetCuts(const Ints& starts, const Ints& ends, const Ints& axes, const Ints& steps);
  // Of a Pad, for all axes.
  NodeBuilder& SetPads(const Ints& pads);

  const Node& EmitNode() { return EmitNode(original_.outputs().size()); }
  const Node& EmitNode(size_t outputs);
  const Value& Emit() { return *EmitNode().output(0); }

 private:
  Patch& patch_;
  const Node& original_;
  Operation operation_;
  std::vector<const Value*> inputs_;
};

}  // namespace whittle
