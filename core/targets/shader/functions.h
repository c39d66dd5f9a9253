// The local functions that define the operators of the shader target.
#pragma once

#include <string>
#include <vector>

#include "core/ir/model.h"

namespace whittle {

// An operand of a standard operator that a shader's operator has as an attribute.
struct LiftedOperand {
  size_t slot = 0;
  // Its value is of the kind that calls give. With no name, it is instead the operand that the function supplies.
  Attribute attribute;
};

// These two add the function to the model, unless it has it already.
// A Conv, then `activation` unless that is kOpaque. A padded weight has rows of four, of which three count.
const Function& ConvolutionFunction(Model& model, Op activation, bool is_padded);
// A standard operator with one input. The name must tell apart all that differ in `operands` or `outputs`.
const Function& FunctionWithAttributes(Model& model, const std::string& name, Op op,
                                       const std::vector<LiftedOperand>& operands, size_t outputs);

// Whether a Constant node can be given as a plain number or list.
inline bool HasPlainConstants(const Model& model) { return model.header().OpsetOf("") >= 12; }

}  // namespace whittle
