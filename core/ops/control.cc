// Control flow, containers and Dropout: operators whose result depends on a choice made at run time.

#include <algorithm>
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

const Node* ReturnOf(const Node& node) {
  const Graph* body = BodyOf(node);
  return body == nullptr ? nullptr : &body->return_node();
}

// A Loop's state may change its shape in each iteration. It keeps what its start has in common with what the
// body gives, whatever the body was given.
Type LoopState(const Node& loop, size_t state) {
  const Value* start = loop.input(state + 2);
  const Value* next = ReturnOf(loop) == nullptr ? nullptr : ReturnOf(loop)->input(state + 1);
  if (start == nullptr || next == nullptr) return {};
  if (HandsOn(*loop.bodies().front(), state + 2)) return start->type();
  return next->type().is_complete() ? EitherOf(start->type(), next->type()) : start->type().WithoutShapes();
}

size_t CountLoopStates(const Node& loop) { return std::max<size_t>(loop.input_count(), 2) - 2; }

// After no iteration, runtimes differ even on the rank of a scan output.
Inferred InferLoop(const Node& node) {
  if (ReturnOf(node) == nullptr) return std::unexpected("it has no body");
  std::vector<Type> types;
  for (size_t i = 0; i + 1 < ReturnOf(node)->input_count(); ++i) {
    types.push_back(i < CountLoopStates(node) ? LoopState(node, i)
                                              : ReturnOf(node)->input(i + 1)->type().WithoutShapes());
  }
  return types;
}

std::vector<Type> InferLoopBodyInputs(const Node& node) {
  std::vector types = {Type::OfTensor(DType::kInt64), Type::OfTensor(DType::kBool)};
  for (size_t state = 0; state < CountLoopStates(node); ++state) types.push_back(LoopState(node, state));
  return types;
}

size_t CountScanStates(const Node& scan) {
  const auto inputs = static_cast<int64_t>(scan.input_count());
  return inputs - std::clamp<int64_t>(Attributes(scan).Int("num_scan_inputs"), 1, inputs);
}

// The axis along which the Scan reads or stacks one of its tensors.
std::optional<size_t> ScanAxis(const Node& scan, std::string_view attribute, size_t index, size_t rank) {
  const Ints axes = scan.attribute_or(attribute, Ints(index + 1, 0));
  const auto axis = ResolveAxis(index < axes.size() ? axes[index] : static_cast<int64_t>(rank), rank);
  return axis ? std::optional(*axis) : std::nullopt;
}

// A Scan's states must keep their shapes.
std::vector<Type> InferScanBodyInputs(const Node& node) {
  std::vector<Type> types;
  for (const Value* input : node.inputs()) {
    const size_t slot = types.size();
    Type& type = types.emplace_back(input->type());
    if (slot < CountScanStates(node) || input->shape() == nullptr) continue;
    Shape shape = *input->shape();
    const auto axis = ScanAxis(node, "scan_input_axes", slot - CountScanStates(node), shape.size());
    if (axis) shape.erase(shape.begin() + static_cast<ptrdiff_t>(*axis));
    type = axis ? type.WithShape(std::move(shape)) : type.WithoutShapes();
  }
  return types;
}

// A symbol that the body coined means nothing outside it, so only numbers get out.
Type Stacked(const Node& scan, size_t index, const Value& item) {
  const Shape* scanned = scan.input(CountScanStates(scan))->shape();
  if (item.shape() == nullptr || scanned == nullptr) return item.type().WithoutShapes();
  const auto read_axis = ScanAxis(scan, "scan_input_axes", 0, scanned->size());
  const auto stack_axis = ScanAxis(scan, "scan_output_axes", index, item.shape()->size() + 1);
  if (!read_axis || !stack_axis) return item.type().WithoutShapes();
  Shape shape = *item.shape();
  std::ranges::replace_if(shape, [](const Dim& dim) { return !dim.number(); }, Dim());
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(*stack_axis), (*scanned)[*read_axis]);
  return item.type().WithShape(std::move(shape));
}

Inferred InferScan(const Node& node) {
  if (ReturnOf(node) == nullptr) return std::unexpected("it has no body");
  const size_t states = CountScanStates(node);
  std::vector<Type> types;
  for (size_t i = 0; i < ReturnOf(node)->input_count(); ++i) {
    types.push_back(i < states ? node.input(i)->type() : Stacked(node, i - states, *ReturnOf(node)->input(i)));
  }
  return types;
}

Inferred InferDropout(const Node& node) {
  const Type& data = node.input(0)->type();
  if (!data.is_tensor()) return {};
  const Type mask = Type::OfTensor(DType::kBool, data.shape() == nullptr ? std::nullopt : std::optional(*data.shape()));
  return std::vector{data, node.opset() >= 10 ? mask : data};
}

Inferred InferSequenceConstruct(const Node& node) {
  if (!node.input(0)->type().is_tensor()) return {};
  return std::vector{Type::OfSequence(node.input(0)->type().WithoutShapes())};
}

// Since opset 18, OptionalGetElement also takes a plain tensor or sequence.
Inferred InferOptionalGetElement(const Node& node) {
  const Type& type = node.input(0)->type();
  return std::vector{type.kind() == Type::Kind::kOptional ? type.element().WithoutShapes() : type};
}

Inferred InferSequenceAt(const Node& node) { return std::vector{node.input(0)->type().element().WithoutShapes()}; }

Inferred InferOptional(const Node& node) {
  if (node.input(0)->type().kind() == Type::Kind::kOptional) return {};
  return std::vector{Type::OfOptional(node.input(0)->type().WithoutShapes())};
}

constexpr Arity kSome = {1, Arity::kAny};

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kDropout,
     .name = "Dropout",
     .first_opset = 7,
     .inputs = {1, 3},
     .outputs = {1, 2},
     .attributes = {attr::Float("ratio", 0.5F), attr::Int("seed")},
     .traits = Trait::kRandom | Trait::kHasFloatSettings,
     .infer = InferDropout},
    {.op = Op::kIf,
     .name = "If",
     .outputs = kSome,
     .attributes = {attr::Graph("else_branch"), attr::Graph("then_branch")},
     .infer = InferIf},
    {.op = Op::kLoop,
     .name = "Loop",
     .inputs = {0, Arity::kAny},
     .outputs = {0, Arity::kAny},
     .attributes = {attr::Graph("body")},
     .infer = InferLoop,
     .infer_body_inputs = InferLoopBodyInputs},
    {.op = Op::kOptional, .name = "Optional", .first_opset = 15, .infer = InferOptional},
    {.op = Op::kOptionalGetElement, .name = "OptionalGetElement", .first_opset = 15, .infer = InferOptionalGetElement},
    {.op = Op::kScan,
     .name = "Scan",
     .first_opset = 9,
     .inputs = kSome,
     .outputs = {0, Arity::kAny},
     .attributes = {attr::Graph("body"), attr::Int("num_scan_inputs", 1), attr::Ints("scan_input_axes"),
                    attr::Ints("scan_input_directions"), attr::Ints("scan_output_axes"),
                    attr::Ints("scan_output_directions")},
     .infer = InferScan,
     .infer_body_inputs = InferScanBodyInputs},
    {.op = Op::kSequenceAt, .name = "SequenceAt", .first_opset = 11, .inputs = {2, 2}, .infer = InferSequenceAt},
    {.op = Op::kSequenceConstruct,
     .name = "SequenceConstruct",
     .first_opset = 11,
     .inputs = kSome,
     .infer = InferSequenceConstruct},
    {.op = Op::kConcatFromSequence,
     .name = "ConcatFromSequence",
     .first_opset = 11,
     .attributes = {attr::Int("axis"), attr::Flag("new_axis")}},
    {.op = Op::kOptionalHasElement,
     .name = "OptionalHasElement",
     .first_opset = 15,
     .inputs = {0, 1},
     .traits = Trait::kSchemaInfersShapes},
    {.op = Op::kSequenceEmpty,
     .name = "SequenceEmpty",
     .first_opset = 11,
     .inputs = {0, 0},
     .attributes = {attr::Int("dtype")}},
    {.op = Op::kSequenceInsert, .name = "SequenceInsert", .first_opset = 11, .inputs = {2, 3}},
    {.op = Op::kSequenceLength, .name = "SequenceLength", .first_opset = 11, .traits = Trait::kSchemaInfersShapes},
    {.op = Op::kSplitToSequence,
     .name = "SplitToSequence",
     .first_opset = 11,
     .inputs = {1, 2},
     .attributes = {attr::Int("axis"), attr::Flag("keepdims", true)}},
});

}  // namespace

std::span<const OpDef> ControlOps() { return kRows; }

}  // namespace whittle::ops
