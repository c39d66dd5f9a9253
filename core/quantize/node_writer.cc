#include "core/quantize/node_writer.h"

#include "core/ops/op_def.h"

namespace whittle::quantize {

std::string NodeWriter::NameFor(std::string_view purpose) const {
  const Value* result = position_.output(0);
  return (result == nullptr ? position_.op_type() : result->name()) + "_" + std::string(purpose);
}

const Node& NodeWriter::AddNode(std::string_view op, const Operands& operands, std::vector<Attribute> attributes,
                                size_t results) {
  const size_t colons = op.find("::");
  const bool is_standard = colons == std::string_view::npos;
  const std::string domain(is_standard ? "" : op.substr(0, colons));
  const std::string op_type(is_standard ? op : op.substr(colons + 2));
  if (!is_standard) model_.header().Import(domain, 1);
  const Node& node = model_.NewNode({.op_type = op_type,
                                     .domain = domain,
                                     .opset = model_.header().OpsetOf(domain),
                                     .attributes = std::move(attributes)});
  model_.SetInputs(node, operands);
  for (size_t i = 0; i < results; ++i) model_.AddOutput(node, NameFor(op_type));
  model_.SetOp(node, ops::Classify(node));
  model_.InsertBefore(node, position_);
  return node;
}

const Value& NodeWriter::Constant(Tensor tensor, std::string_view purpose) {
  const Value& constant = model_.NewConstant(NameFor(purpose), std::move(tensor));
  model_.Insert(constant, *position_.graph());
  return constant;
}

const Value& NodeWriter::IntsConstant(const Ints& values) {
  return Constant(Tensor::OfInts(DType::kInt64, {std::ssize(values)}, values), "sizes");
}

const Value& NodeWriter::Cast(const Value& x, DType from, DType to) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (from == to) return x;
  return Add("Cast", {&x}, {{"to", static_cast<int64_t>(to)}});
}

void NodeWriter::Finish(const Value& last) {
  const Node& node = *last.producer();
  Operation operation = node.operation();
  operation.name = position_.operation().name;
  operation.extras = position_.operation().extras;
  Replace(std::move(operation), node.inputs());
  model_.Erase(node);
}

void NodeWriter::SetOperand(size_t slot, const Value& operand) {
  Operands operands = position_.inputs();
  operands[slot] = &operand;
  Replace(position_.operation(), operands);
}

void NodeWriter::Replace(Operation operation, const Operands& operands) {
  const Operands old = position_.inputs();
  model_.ReplaceOperation(position_, std::move(operation), operands);
  for (const Value* value : old) {
    if (value != nullptr) EraseIfUnused(*value);
  }
}

void NodeWriter::EraseIfUnused(const Value& value) {
  if (value.is_needed() || value.graph() == nullptr) return;
  if (value.role() == Value::Role::kConstant) return model_.Erase(value);
  const Node* producer = value.producer();
  if (producer == nullptr || (producer->op() != Op::kTranspose && producer->op() != Op::kCast)) return;
  for (const Value* released : model_.Erase(*producer)) EraseIfUnused(*released);
}

}  // namespace whittle::quantize
