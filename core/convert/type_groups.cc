#include "core/convert/type_groups.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/ops/op_def.h"
#include "core/ops/operands.h"

namespace whittle::convert {
namespace {

using Side = ops::Schemas::Side;

bool IgnoresOperandType(const Node& node) {
  return node.op() == Op::kCast || node.op() == Op::kShape || node.op() == Op::kSize;
}

bool IsSetting(const Node& node, Side side, size_t slot) {
  if (side == Side::kOperand) return slot > 0 && ops::NameHasTrait(node, ops::Trait::kHasFloatSettings);
  // Its statistics have the type of its `stash_type`.
  return slot > 0 && node.op_type() == "LayerNormalization";
}

// The type of a Cast and of a ConstantOfShape is rewritten. That of the rarer generators stays.
bool NamesItsType(const Node& node) {
  constexpr auto kNames = std::to_array<std::string_view>({"dtype", "output_dtype", "output_datatype", "to"});
  const auto names_float = [&](const Attribute& attribute) {
    const auto* dtype = std::get_if<int64_t>(&attribute.value);
    return dtype != nullptr && std::ranges::contains(kNames, attribute.name) &&
           IsFloatingPoint(static_cast<DType>(*dtype));
  };
  return node.op_type() == "BitCast" || std::ranges::any_of(node.operation().attributes, names_float);
}

std::vector<const Value*> ValuesOf(const Node& node) {
  std::vector<const Value*> values = node.inputs();
  values.append_range(node.outputs());
  std::erase(values, nullptr);
  return values;
}

const Value* InputAt(const Graph& body, size_t slot) {
  return slot < body.inputs().size() ? body.inputs()[slot] : nullptr;
}

}  // namespace

TypeGroups::TypeGroups(const Model& model, const ops::Schemas& schemas, TypeChange change)
    : schemas_(schemas),
      change_(std::move(change)),
      members_(kEither + 1),
      of_value_(model.value_id_limit(), kKept),
      of_node_(model.node_id_limit(), kKept),
      of_operand_(model.node_id_limit()),
      why_kept_(model.node_id_limit()) {
  for (const Graph* graph : GraphsUnder(model.graph(), Sealed::kSkip)) AddSources(*graph);
  for (const Node* node : NodesUnder(model.graph(), Sealed::kSkip)) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(values_),
                         [&](const Value* each) { return IsSubject(each); });
    IsControlFlow(*node) ? AddControlFlow(*node) : AddPlain(*node);
  }
  const Node& end = model.graph().return_node();
  for (size_t slot = 0; slot < end.input_count(); ++slot) {
    if (change_.interface.contains(model.graph().ports()[slot].name)) Assign({&end, slot}, kConverted);
  }
}

TypeGroups::Id TypeGroups::Of(const Node& node, size_t slot) const {
  const std::vector<Id>& groups = of_operand_[node.id()];
  return slot < groups.size() ? groups[slot] : kKept;
}

TypeGroups::Id TypeGroups::NewGroup() {
  members_.emplace_back();
  return members_.size() - 1;
}

void TypeGroups::Assign(const Operand& operand, Id group) {
  std::vector<Id>& groups = of_operand_[operand.node->id()];
  groups.resize(operand.node->input_count(), kKept);
  groups[operand.slot] = group;
}

void TypeGroups::Assign(const Value& value, Id group) {
  of_value_[value.id()] = group;
  members_[group].push_back(&value);
}

// A caller who overrides a default goes on passing the old type.
void TypeGroups::AddSources(const Graph& graph) {
  for (const Value* input : graph.inputs()) {
    if (!IsSubject(input)) continue;
    values_.push_back(input);
    const bool has_default = !std::holds_alternative<std::monostate>(input->initial());
    if (graph.owner() == nullptr && change_.interface.contains(input->name()) && !has_default)
      Assign(*input, kConverted);
  }
  for (const Value* initializer : graph.initializers()) {
    if (!IsSubject(initializer)) continue;
    values_.push_back(initializer);
    if (initializer->role() == Value::Role::kConstant && !initializer->is_pinned()) Assign(*initializer, kEither);
  }
}

bool TypeGroups::CanChange(const Node& node, Side side, size_t slot) const {
  if (ops::HasTrait(node.op(), ops::Trait::kTakesFloat16)) return change_.to != DType::kBfloat16;
  return !IsSetting(node, side, slot) && schemas_.AllowsAt(node, node.opset(), side, slot, change_.to);
}

const char* TypeGroups::FindObstacle(const Node& node) const {
  const auto is_subject = [&](const Value* value) { return IsSubject(value); };
  if (node.operation().callee != nullptr) return "it calls a function that could not be inlined";
  const bool is_standard =
      (node.op() != Op::kOpaque && ops::DefOf(node.op()).domain == ops::Domain::kOnnx) || schemas_.IsStandard(node);
  const bool has_known_types = is_standard || ops::HasTrait(node.op(), ops::Trait::kTakesFloat16);
  if (!node.bodies().empty() || !has_known_types) return "the operator is not a standard one";
  if (node.has_pinned_output()) return "--keep, or something outside the graph, refers to it by name";
  for (const Value* value : ValuesOf(node)) {
    if (!value->type().is_complete()) return "the type of an operand is not known";
    if (!value->type().is_tensor()) return "it works on a sequence, a map or an optional";
  }
  const std::vector<const Value*> inputs = node.inputs();
  const auto operand = std::ranges::find_if(inputs, is_subject);
  const auto result = std::ranges::find_if(node.outputs(), is_subject);
  const bool is_rewritten = node.op() == Op::kCast || node.op() == Op::kConstantOfShape;
  if (ops::NameHasTrait(node, ops::Trait::kRandom)) return "it draws random numbers";
  if (!is_rewritten && (operand == inputs.end() || NamesItsType(node)))
    return "the operator fixes the type of its result";
  const bool can_change = result != node.outputs().end()
                              ? CanChange(node, Side::kResult, result - node.outputs().begin())
                              : CanChange(node, Side::kOperand, operand - inputs.begin());
  return can_change ? nullptr : "the operator does not take the type at this opset";
}

void TypeGroups::AddPlain(const Node& node) {
  const bool takes_either = IgnoresOperandType(node) && CanChange(node, Side::kOperand, 0);
  if (takes_either) Assign({&node, 0}, kEither);
  const auto is_subject = [&](const Value* value) { return IsSubject(value); };
  if (takes_either ? !IsSubject(node.output(0)) : std::ranges::none_of(ValuesOf(node), is_subject)) return;
  nodes_.push_back(&node);
  why_kept_[node.id()] = FindObstacle(node);
  if (why_kept_[node.id()] != nullptr) return;
  const Id group = of_node_[node.id()] = NewGroup();
  for (size_t slot = 0; slot < node.input_count() && !takes_either; ++slot) {
    if (IsSubject(node.input(slot)) && CanChange(node, Side::kOperand, slot)) Assign({&node, slot}, group);
  }
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    if (IsSubject(node.output(slot)) && CanChange(node, Side::kResult, slot)) Assign(*node.output(slot), group);
  }
}

void TypeGroups::AddControlFlow(const Node& node) {
  const Graph* yes = node.op() == Op::kIf ? ops::BranchOf(node, true) : nullptr;
  const Graph* no = node.op() == Op::kIf ? ops::BranchOf(node, false) : nullptr;
  for (size_t slot = 0; yes != nullptr && no != nullptr && slot < node.outputs().size(); ++slot)
    Tie(node, {{&yes->return_node(), slot}, {&no->return_node(), slot}}, {node.output(slot)});
  const Graph* body = ops::BodyOf(node);
  if (body == nullptr) return;
  // A Loop has its count and its condition before its states, and its body returns the condition first.
  const bool is_loop = node.op() == Op::kLoop;
  const size_t first_state = is_loop ? 2 : 0;
  const size_t first_result = is_loop ? 1 : 0;
  const auto scanned = static_cast<size_t>(is_loop ? 0 : ops::Attributes(node).Int("num_scan_inputs"));
  if (scanned > node.input_count() || first_state > node.input_count()) return;
  const size_t states = node.input_count() - first_state - scanned;
  const Node& end = body->return_node();
  for (size_t i = 0; i + first_result < end.input_count(); ++i) {
    std::vector<Operand> operands = {{&end, i + first_result}};
    std::vector<const Value*> values;
    if (node.output(i) != nullptr) values.push_back(node.output(i));
    if (i < states) operands.push_back({&node, i + first_state});
    if (i < states) values.push_back(InputAt(*body, i + first_state));
    Tie(node, operands, values);
  }
  for (size_t slot = first_state + states; slot < node.input_count(); ++slot)
    Tie(node, {{&node, slot}}, {InputAt(*body, slot)});
}

void TypeGroups::Tie(const Node& owner, const std::vector<Operand>& operands, const std::vector<const Value*>& values) {
  const auto is_free = [&](const Value* value) {
    return IsSubject(value) && !value->is_pinned() && !value->graph()->is_sealed() &&
           std::holds_alternative<std::monostate>(value->initial());
  };
  const auto is_subject = [&](const Operand& operand) {
    return IsSubject(operand.node->input(operand.slot)) && !operand.node->graph()->is_sealed();
  };
  if (!std::ranges::all_of(values, is_free) || !std::ranges::all_of(operands, is_subject) ||
      !CanChange(owner, Side::kResult, 0))
    return;
  const Id group = NewGroup();
  for (const Operand& operand : operands) Assign(operand, group);
  for (const Value* value : values) Assign(*value, group);
}

}  // namespace whittle::convert
