#include "core/quantize/stored_weight.h"

#include "core/tensor/numbers.h"

namespace whittle::quantize {
namespace {

using Role = Site::Role;

Tensor Reshaped(const Tensor& tensor, Ints shape) {
  Tensor reshaped(tensor.dtype(), std::move(shape), tensor.bytes());
  reshaped.set_provenance(tensor.provenance());
  return reshaped;
}

Encoded ShapedForSites(Encoded encoded, const Weight& weight, Form form, const Scheme& scheme) {
  const Matrix& matrix = weight.matrix;
  if (HasBlocks(form) && scheme.has_vendor_operators) {
    encoded.codes = Reshaped(encoded.codes, {matrix.rows, encoded.codes.count() / matrix.rows});
    return encoded;
  }
  if (weight.Has(Role::kProduct)) return encoded;
  if (HasBlocks(form)) {
    encoded.scales = Reshaped(encoded.scales, {matrix.rows, encoded.codes.shape()[1], 1, 1});
    return encoded;
  }
  const Ints shape = weight.Has(Role::kOther) ? matrix.tensor.shape() : Ints{matrix.rows, matrix.k};
  Ints of_scales = shape;
  for (int64_t axis = std::ssize(shape) - 1, inner = 1; axis > 0 && inner < matrix.k; inner *= shape[axis--])
    of_scales[axis] = 1;
  // They then multiply a convolution's result, whose channels are followed by its other axes.
  if (form == Form::kDynamic8) of_scales.pop_back();
  return {.codes = Reshaped(encoded.codes, shape), .scales = Reshaped(encoded.scales, of_scales)};
}

// The two numbers that each byte holds.
Tensor NibblePairs(DType dtype) {
  return MakeTensor(dtype, {256, 2}, [](int64_t i) { return ((((i / 2) >> (i % 2 * 4)) & 15) ^ 8) - 8; });
}

// ONNX Runtime merges a DequantizeLinear with its product, and then fails if a constant belongs to an outer graph. It
// folds a Transpose into a constant of the inner one first. No other operator that it has for int4 does that.
const Value& InOwnGraph(NodeWriter& writer, const Value& value) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (value.graph() == writer.position().graph()) return value;
  return writer.Add("Transpose", {&value}, {{"perm", value.shape()->size() == 1 ? Ints{0} : Ints{0, 1}}});
}

}  // namespace

StoredWeight::StoredWeight(Model& model, const Graph& home, const Plan& plan, size_t number, Form form,
                           const Encoded& encoded)
    : weight_(plan.weights[number]),
      scheme_(plan.scheme),
      form_(form),
      block_(BlockOf(weight_, form, scheme_)),
      column_factors_(plan.ColumnFactorsOf(number)) {
  const auto store = [&](const Tensor& tensor, const char* suffix) {
    const Value& constant = model.NewConstant(weight_.name + suffix, tensor);
    model.Insert(constant, home);
    return &constant;
  };
  const Encoded shaped = ShapedForSites(encoded, weight_, form, scheme_);
  codes_ = store(shaped.codes, "_quantized");
  scales_ = store(shaped.scales, "_scales");
  if (shaped.zero_points) zero_points_ = store(*shaped.zero_points, "_zero_points");
}

// The operators take no bfloat16, and a scale that was kept in float32 does not fit float16.
DType StoredWeight::ComputeType(DType dtype) const {
  return dtype == DType::kFloat16 && scales_->dtype() == dtype ? dtype : DType::kFloat;
}

const Value& StoredWeight::Scales(NodeWriter& writer, DType dtype) const {
  return writer.Cast(*scales_, scales_->dtype(), dtype);
}

const Value& StoredWeight::Dequantize(NodeWriter& writer, DType dtype) const {
  if (form_ == Form::kStored8) return writer.Mul(writer.Cast(*codes_, DType::kInt8, dtype), Scales(writer, dtype));
  const NodeWriter::Operands operands = {&InOwnGraph(writer, *codes_),
                                         &writer.Cast(InOwnGraph(writer, *scales_), scales_->dtype(), dtype)};
  if (form_ == Form::kDequantized8) return writer.Add("DequantizeLinear", operands, {{"axis", int64_t{1}}});
  return writer.Add("DequantizeLinear", operands, {{"axis", int64_t{0}}, {"block_size", block_}});
}

// In a subgraph, ONNX Runtime 1.32 gives zeros for a product behind a DequantizeLinear of float16.
const Value& StoredWeight::Restore(NodeWriter& writer, DType dtype) const {
  const DType inner = writer.position().graph()->owner() == nullptr ? ComputeType(dtype) : DType::kFloat;
  return writer.Cast(Dequantize(writer, inner), inner, dtype);
}

// OpenVINO's DequantizeLinear takes whole blocks only.
const Value& StoredWeight::Padded(NodeWriter& writer, const Value& x) const {
  const int64_t padding = codes_->contents()->shape().front() - weight_.matrix.k;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (padding == 0) return x;
  return writer.Add("Pad", {&x, &writer.IntsConstant({0, padding}), nullptr, &writer.IntsConstant({-1})});
}

const Value& StoredWeight::Multiply(NodeWriter& writer, const Value& x, DType dtype) const {
  if (!HasBlocks(form_)) return writer.Add("MatMul", {&x, &Restore(writer, dtype)});
  if (!scheme_.has_vendor_operators) return writer.Add("MatMul", {&Padded(writer, x), &Restore(writer, dtype)});
  const DType inner = ComputeType(dtype);
  return writer.Cast(MultiplyBlocks(writer, writer.Cast(x, dtype, inner), inner), inner, dtype);
}

// A bias stays a node of its own, since older CUDA kernels refuse that operand. With its optimizations off,
// ONNX Runtime 1.32 gives zeros for constant codes and scales behind a Cast, so the codes come from a node too.
const Value& StoredWeight::MultiplyBlocks(NodeWriter& writer, const Value& x, DType dtype) const {
  constexpr int64_t kIntegerArithmetic = 4;
  const Ints shape = {weight_.matrix.rows, scales_->contents()->shape().back(), block_ * BitsOf(weight_, form_) / 8};
  NodeWriter::Operands operands = {&x, &writer.Add("Reshape", {codes_, &writer.IntsConstant(shape)}),
                                   &Scales(writer, dtype)};
  if (zero_points_ != nullptr) operands.push_back(zero_points_);
  return writer.Add("com.microsoft::MatMulNBits", operands,
                    {{"K", weight_.matrix.k},
                     {"N", weight_.matrix.rows},
                     {"accuracy_level", kIntegerArithmetic},
                     {"bits", int64_t{BitsOf(weight_, form_)}},
                     {"block_size", block_}});
}

// ONNX Runtime knows this very chain, and runs it as one kernel.
const Value& StoredWeight::MultiplyIntegers(NodeWriter& writer, const Node& quantized) const {
  const Value& sums = writer.Add("MatMulInteger", {quantized.output(0), codes_, quantized.output(2)});
  const Value& floats = writer.Cast(sums, DType::kInt32, DType::kFloat);
  return writer.Mul(floats, writer.Mul(*quantized.output(1), *scales_));
}

const Value& StoredWeight::ConvolveIntegers(NodeWriter& writer, const Node& quantized) const {
  const Value& middle = writer.Constant(Tensor::OfInts(DType::kUint8, {}, Ints{Encoded::kMiddleCode}), "zero_point");
  const Value& sums = writer.Add("ConvInteger", {quantized.output(0), codes_, quantized.output(2), &middle},
                                 writer.position().operation().attributes);
  const Value& floats = writer.Cast(sums, DType::kInt32, DType::kFloat);
  return writer.Mul(floats, writer.Mul(*quantized.output(1), *scales_));
}

const Value& StoredWeight::LookUp(NodeWriter& writer, const Value& indices, DType dtype) const {
  const DType inner = ComputeType(dtype);
  if (!HasBlocks(form_)) return writer.Cast(LookUpChannels(writer, indices), inner, dtype);
  const Value* rows =
      scheme_.has_vendor_operators ? &LookUpBlocks(writer, indices, inner) : &LookUpPacked(writer, indices, inner);
  // CUDA misreads a last block that is not whole, so the padding is part of the table.
  if (weight_.matrix.k % block_ != 0) {
    rows = &writer.Add("Slice", {rows, &writer.IntsConstant({0}), &writer.IntsConstant({weight_.matrix.k}),
                                 &writer.IntsConstant({-1})});
  }
  return writer.Cast(*rows, inner, dtype);
}

const Value& StoredWeight::LookUpBlocks(NodeWriter& writer, const Value& indices, DType dtype) const {
  NodeWriter::Operands operands = {codes_, &indices, &Scales(writer, dtype)};
  if (zero_points_ != nullptr) operands.push_back(zero_points_);
  return writer.Add("com.microsoft::GatherBlockQuantized", operands,
                    {{"bits", int64_t{BitsOf(weight_, form_)}}, {"block_size", block_}});
}

// Gather takes no int4, and a DequantizeLinear in front of it would restore the whole table in every run. So this picks
// bytes, and looks each of those up in turn.
const Value& StoredWeight::LookUpPacked(NodeWriter& writer, const Value& indices, DType dtype) const {
  const Value& bytes = writer.Cast(writer.Add("Gather", {codes_, &indices}), DType::kUint8, DType::kInt32);
  const Value& steps = writer.Add("Gather", {&writer.Constant(NibblePairs(dtype), "nibbles"), &bytes});
  const Value& scales = writer.Cast(writer.Add("Gather", {scales_, &indices}), scales_->dtype(), dtype);
  const Value& blocks = writer.Mul(steps, scales);
  const Value& width = writer.IntsConstant({(weight_.matrix.k + block_ - 1) / block_ * block_});
  const Value& shape = writer.Add("Concat", {&writer.Add("Shape", {&indices}), &width}, {{"axis", int64_t{0}}});
  return writer.Add("Reshape", {&blocks, &shape}, {{"allowzero", int64_t{1}}});
}

// Runtimes fold the Transpose and the Reshape of a tied table on loading.
const Value& StoredWeight::LookUpChannels(NodeWriter& writer, const Value& indices) const {
  const Value* table = codes_;
  const Value* scales = scales_;
  if (weight_.Has(Role::kProduct)) {
    table = &writer.Add("Transpose", {codes_}, {{"perm", Ints{1, 0}}});
    scales = &writer.Add("Reshape", {scales_, &writer.IntsConstant({weight_.matrix.rows, 1})});
  }
  const Value& steps = writer.Cast(writer.Add("Gather", {table, &indices}), DType::kInt8, DType::kFloat);
  const Value& rows = writer.Mul(steps, writer.Add("Gather", {scales, &indices}));
  if (column_factors_.empty()) return rows;
  return writer.Mul(rows, writer.Constant(Tensor::OfFloats({weight_.matrix.k}, Inverses(column_factors_)), "factors"));
}

}  // namespace whittle::quantize
