#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/model.h"

namespace whittle::quantize {

// Inserts nodes in front of one node of a model. Their results are named after that node's.
class NodeWriter {
 public:
  using Operands = std::vector<const Value*>;

  NodeWriter(Model& model, const Node& position) : model_(model), position_(position) {}

  const Node& position() const { return position_; }
  int64_t opset() const { return model_.header().OpsetOf(""); }

  // An operator of com.microsoft is written as in "com.microsoft::MatMulNBits".
  const Node& AddNode(std::string_view op, const Operands& operands, std::vector<Attribute> attributes, size_t results);
  const Value& Add(std::string_view op, const Operands& operands, std::vector<Attribute> attributes = {}) {
    return *AddNode(op, operands, std::move(attributes), 1).output(0);
  }
  const Value& Constant(Tensor tensor, std::string_view purpose);
  const Value& IntsConstant(const Ints& values);
  // `x` itself if the types are the same.
  const Value& Cast(const Value& x, DType from, DType to);
  const Value& Mul(const Value& a, const Value& b) { return Add("Mul", {&a, &b}); }

  // The node that all this was put in front of now does what the last new one does, and keeps its name and its result.
  // These two erase the constants that are no longer needed.
  void Finish(const Value& last);
  void SetOperand(size_t slot, const Value& operand);

 private:
  std::string NameFor(std::string_view purpose) const;
  void Replace(Operation operation, const Operands& operands);
  void EraseIfUnused(const Value& value);

  Model& model_;
  const Node& position_;
};

}  // namespace whittle::quantize
