#include "core/rewrite/builders.h"

#include <algorithm>

namespace whittle {
namespace {

// The opsets from which these lists are inputs.
constexpr int64_t kSliceInputs = 10;
constexpr int64_t kAxesInput = 13;
constexpr int64_t kReduceAxesInput = 18;

}  // namespace

const Value& IntsConstant(Patch& patch, const Ints& values) {
  return patch.Constant(Tensor::OfInts(DType::kInt64, {std::ssize(values)}, values));
}

const Value& FloatConstant(Patch& patch, DType dtype, double value, const Ints& shape) {
  return patch.Constant(Tensor::Filled(dtype, shape, value));
}

const Node& FirstPositionAfter(const Value& value, const Graph& graph) {
  return value.producer() != nullptr && value.graph() == &graph ? *value.producer()->next() : *graph.nodes().begin();
}

const Value& EmitWithAxes(Patch& patch, Op op, const Value& x, const Ints& axes) {
  if (patch.opset() < kAxesInput) return patch.Emit(op, {&x}, {{.name = "axes", .value = axes}});
  return patch.Emit(op, {&x, &IntsConstant(patch, axes)});
}

const Node& EmitSplit(Patch& patch, const Value& x, int64_t axis, const Ints& sizes) {
  Operation split{.op = Op::kSplit, .attributes = {{.name = "axis", .value = axis}}};
  if (patch.opset() >= kAxesInput) return patch.Emit(std::move(split), {&x, &IntsConstant(patch, sizes)}, sizes.size());
  split.attributes.push_back({.name = "split", .value = sizes});
  return patch.Emit(std::move(split), {&x}, sizes.size());
}

const Value& EmitSlice(Patch& patch, const Value& x, int64_t axis, int64_t start, int64_t end) {
  if (patch.opset() < kSliceInputs)
    return patch.Emit(Op::kSlice, {&x}, {{"starts", Ints{start}}, {"ends", Ints{end}}, {"axes", Ints{axis}}});
  return patch.Emit(Op::kSlice,
                    {&x, &IntsConstant(patch, {start}), &IntsConstant(patch, {end}), &IntsConstant(patch, {axis})});
}

const Value& EmitReduce(Patch& patch, Op op, const Value& x, const Ints& axes) {
  const Attribute drops{.name = "keepdims", .value = int64_t{0}};
  if (patch.opset() < (op == Op::kReduceSum ? kAxesInput : kReduceAxesInput))
    return patch.Emit(op, {&x}, {drops, {.name = "axes", .value = axes}});
  return patch.Emit(op, {&x, &IntsConstant(patch, axes)}, {drops});
}

const Value& EmitReshape(Patch& patch, const Value& x, const Ints& target) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (x.type().static_shape() == target && !std::ranges::contains(target, 0)) return x;
  return patch.Emit(Op::kReshape, {&x, &IntsConstant(patch, target)});
}

const Value& EmitTranspose(Patch& patch, const Value& x, const Ints& perm) {
  return patch.Emit(Op::kTranspose, {&x}, {{.name = "perm", .value = perm}});
}

const Value& EmitConcat(Patch& patch, const std::vector<const Value*>& parts, int64_t axis) {
  return patch.Emit(Op::kConcat, parts, {{.name = "axis", .value = axis}});
}

const Value& EmitCast(Patch& patch, const Value& x, DType dtype) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (x.dtype() == dtype) return x;
  return patch.Emit(Op::kCast, {&x}, {{.name = "to", .value = static_cast<int64_t>(dtype)}});
}

const Value& EmitSize(Patch& patch, const Value& x, int64_t axis) {
  return patch.Emit(Op::kGather, {&patch.Emit(Op::kShape, {&x}), &IntsConstant(patch, {axis})});
}

NodeBuilder::NodeBuilder(Patch& patch, const Node& original)
    : patch_(patch), original_(original), operation_(original.operation()), inputs_(original.inputs()) {}

NodeBuilder& NodeBuilder::SetInput(size_t slot, const Value* value) {
  inputs_.resize(std::max(inputs_.size(), slot + 1));
  inputs_[slot] = value;
  return *this;
}

NodeBuilder& NodeBuilder::SetInputs(std::vector<const Value*> values) {
  inputs_ = std::move(values);
  return *this;
}

NodeBuilder& NodeBuilder::Set(const std::string& name, Attribute::Content value) {
  Unset(name).operation_.attributes.push_back({.name = name, .value = std::move(value)});
  return *this;
}

NodeBuilder& NodeBuilder::Unset(const std::string& name) {
  std::erase_if(operation_.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  return *this;
}

NodeBuilder& NodeBuilder::SetAxes(const Ints& axes) {
  const Op op = original_.op();
  if (patch_.opset() < (op == Op::kSlice ? kSliceInputs : op == Op::kReduceSum ? kAxesInput : kReduceAxesInput))
    return Set("axes", axes);
  if (op != Op::kSlice) return SetInts(1, axes);
  // A Slice's lists must all have one type.
  return SetInput(3, &patch_.Constant(Tensor::OfInts(inputs_[1]->dtype(), {std::ssize(axes)}, axes)));
}

NodeBuilder& NodeBuilder::SetCuts(const Ints& starts, const Ints& ends, const Ints& axes, const Ints& steps) {
  if (patch_.opset() < kSliceInputs) return Set("starts", starts).Set("ends", ends).SetAxes(axes);
  inputs_.resize(1);
  SetInts(1, starts).SetInts(2, ends).SetAxes(axes);
  return std::ranges::count(steps, 1) == std::ssize(steps) ? *this : SetInts(4, steps);
}

NodeBuilder& NodeBuilder::SetPads(const Ints& pads) {
  return original_.input(1) == nullptr ? Set("pads", pads) : SetInts(1, pads).SetInput(3, nullptr);
}

const Node& NodeBuilder::EmitNode(size_t outputs) {
  while (!inputs_.empty() && inputs_.back() == nullptr) inputs_.pop_back();
  return patch_.Emit(operation_, inputs_, outputs);
}

}  // namespace whittle
