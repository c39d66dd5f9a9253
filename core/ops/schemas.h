#pragma once

#include <vector>

#include "core/ir/graph.h"

namespace whittle::ops {

// What ONNX's own schemas know of the operators that the table has no shape rule for. It is an interface
// because the schemas need protobuf, which stays in core/onnx.
class Schemas {
 public:
  Schemas() = default;
  Schemas(const Schemas&) = delete;
  Schemas& operator=(const Schemas&) = delete;
  virtual ~Schemas() = default;

  // True for a standard operator, which does nothing besides making its outputs.
  virtual bool IsStandard(const Node& node) const = 0;
  // The opset in which the definition of an operator that holds at `opset` came in. Zero if there is none.
  virtual int64_t SinceVersion(const std::string& domain, const std::string& op_type, int64_t opset) const = 0;
  // False if the schema forbids the type of an operand or a result. What is not known is allowed.
  virtual bool AllowsTypes(const Node& node) const = 0;
  // The same, for the first operand of a standard operator.
  virtual bool AllowsOperand(const std::string& op_type, int64_t opset, const Type& type) const = 0;
  // Whether, at this opset, an operand or a result of the node's operator may be a tensor of this type. False if there
  // is no schema.
  enum class Side : uint8_t { kOperand, kResult };
  virtual bool AllowsAt(const Node& node, int64_t opset, Side side, size_t slot, DType dtype) const = 0;
  // Whether the operator is marked as no longer to be used at this opset.
  virtual bool IsDeprecated(const std::string& op_type, int64_t opset) const = 0;
  // The types of the node's outputs. Missing ones are unknown.
  virtual std::vector<Type> Infer(const Node& node) const = 0;
};

}  // namespace whittle::ops
