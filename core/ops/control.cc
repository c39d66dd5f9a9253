// Control flow, containers and Dropout: operators whose result hangs on a choice made at run time.

#include <array>

#include "core/ops/operands.h"
#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

Inferred InferIf(const Node& node) {
  const Graph* yes = BranchOf(node, true);
  const Graph* no = BranchOf(node, false);
  if (yes == nullptr || no == nullptr) return std::unexpected("its branches do not fit it");
  std::vector<Type> types;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    types.push_back(EitherOf(yes->return_node().input(i)->type(), no->return_node().input(i)->type()));
  }
  return types;
}

// A state may change its shape from one iteration to the next, so only element types pass in and out.
std::vector<Type> TypesFrom(const Node& node, size_t first_slot) {
  std::vector<Type> types;
  for (size_t slot = first_slot; slot < node.input_count(); ++slot) {
    types.push_back(node.input(slot) == nullptr ? Type() : node.input(slot)->type().WithoutShapes());
  }
  return types;
}

// The body's outputs from `kFirstResult` on are the node's.
template <size_t kFirstResult>
Inferred InferFromBody(const Node& node) {
  const auto* body = node.attribute_or<const Graph*>("body", nullptr);
  if (body == nullptr) return std::unexpected("it has no body");
  return TypesFrom(body->return_node(), kFirstResult);
}

std::vector<Type> InferLoopBodyInputs(const Node& node) {
  std::vector types = {Type::OfTensor(DType::kInt64), Type::OfTensor(DType::kBool)};
  types.append_range(TypesFrom(node, 2));
  return types;
}

std::vector<Type> InferScanBodyInputs(const Node& node) { return TypesFrom(node, 0); }

Inferred InferDropout(const Node& node) {
  const Type& data = node.input(0)->type();
  if (!data.is_tensor()) return {};
  const Type mask = Type::OfTensor(DType::kBool, data.shape() == nullptr ? std::nullopt : std::optional(*data.shape()));
  return std::vector{data, node.opset() >= 10 ? mask : data};
}

Inferred InferSequenceConstruct(const Node& node) {
  return std::vector{Type::OfSequence(node.input(0)->type().WithoutShapes())};
}

// Since opset 18, OptionalGetElement also takes a plain tensor or sequence.
Inferred InferOptionalGetElement(const Node& node) {
  const Type& type = node.input(0)->type();
  return std::vector{type.kind() == Type::Kind::kOptional ? type.element().WithoutShapes() : type};
}

Inferred InferSequenceAt(const Node& node) { return std::vector{node.input(0)->type().element().WithoutShapes()}; }

Inferred InferOptional(const Node& node) {
  return std::vector{Type::OfOptional(node.input(0)->type().WithoutShapes())};
}

constexpr Arity kSome = {1, Arity::kAny};

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kDropout,
     .name = "Dropout",
     .first_opset = 7,
     .inputs = {1, 3},
     .outputs = {1, 2},
     .attributes = "ratio seed",
     .infer = InferDropout},
    {.op = Op::kIf, .name = "If", .outputs = kSome, .attributes = "else_branch then_branch", .infer = InferIf},
    {.op = Op::kLoop,
     .name = "Loop",
     .inputs = {0, Arity::kAny},
     .outputs = {0, Arity::kAny},
     .attributes = "body",
     .infer = InferFromBody<1>,
     .infer_body_inputs = InferLoopBodyInputs},
    {.op = Op::kOptional, .name = "Optional", .first_opset = 15, .infer = InferOptional},
    {.op = Op::kOptionalGetElement, .name = "OptionalGetElement", .first_opset = 15, .infer = InferOptionalGetElement},
    {.op = Op::kScan,
     .name = "Scan",
     .first_opset = 9,
     .inputs = kSome,
     .outputs = {0, Arity::kAny},
     .attributes = "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
     .infer = InferFromBody<0>,
     .infer_body_inputs = InferScanBodyInputs},
    {.op = Op::kSequenceAt, .name = "SequenceAt", .first_opset = 11, .inputs = {2, 2}, .infer = InferSequenceAt},
    {.op = Op::kSequenceConstruct,
     .name = "SequenceConstruct",
     .first_opset = 11,
     .inputs = kSome,
     .infer = InferSequenceConstruct},
});

}  // namespace

std::span<const OpDef> ControlOps() { return kRows; }

}  // namespace whittle::ops
