#pragma once

#include <span>

#include "core/quantize/encoder.h"
#include "core/quantize/node_writer.h"

namespace whittle::quantize {

// One quantized weight as constants of a model, and the nodes by which each kind of site reads them.
class StoredWeight {
 public:
  // The constants go into `home`, which must enclose all the sites. The plan must outlive this.
  StoredWeight(Model& model, const Graph& home, const Plan& plan, size_t number, Form form, const Encoded& encoded);

  // x times the weight, in `dtype`. Not for kDynamic8.
  const Value& Multiply(NodeWriter& writer, const Value& x, DType dtype) const;
  // The same in float, for the three results of a DynamicQuantizeLinear.
  const Value& MultiplyIntegers(NodeWriter& writer, const Node& quantized) const;
  // The same for a Conv, which is the writer's position, without its bias.
  const Value& ConvolveIntegers(NodeWriter& writer, const Node& quantized) const;
  // The rows at these indices, in `dtype`.
  const Value& LookUp(NodeWriter& writer, const Value& indices, DType dtype) const;
  // All of it, in its own shape and in `dtype`.
  const Value& Restore(NodeWriter& writer, DType dtype) const;

 private:
  DType ComputeType(DType dtype) const;
  const Value& Scales(NodeWriter& writer, DType dtype) const;
  const Value& Dequantize(NodeWriter& writer, DType dtype) const;
  const Value& Padded(NodeWriter& writer, const Value& x) const;
  const Value& MultiplyBlocks(NodeWriter& writer, const Value& x, DType dtype) const;
  const Value& LookUpBlocks(NodeWriter& writer, const Value& indices, DType dtype) const;
  const Value& LookUpPacked(NodeWriter& writer, const Value& indices, DType dtype) const;
  const Value& LookUpChannels(NodeWriter& writer, const Value& indices) const;

  const Weight& weight_;
  const Scheme& scheme_;
  Form form_;
  int64_t block_;
  std::span<const float> column_factors_;
  const Value* codes_ = nullptr;
  const Value* scales_ = nullptr;
  const Value* zero_points_ = nullptr;
};

}  // namespace whittle::quantize
