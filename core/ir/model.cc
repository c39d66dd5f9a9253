#include "core/ir/model.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"

namespace whittle {
namespace {

// A protobuf field costs at least a tag and a length.
constexpr int64_t kFieldOverhead = 2;

int64_t DataBytes(const Value& value) {
  const Tensor* tensor = value.contents();
  if (tensor == nullptr) {
    return PackedSize(value.dtype(), CountElements(value.type().static_shape().value_or(Ints())).value_or(0));
  }
  if (tensor->provenance().extras_hold_data) return std::ssize(tensor->provenance().extras);
  return tensor->byte_size() + kFieldOverhead * std::ssize(tensor->strings());
}

// Without its bodies, whose nodes count for themselves.
int64_t BytesOf(const Attribute& attribute) {
  constexpr int64_t kNumber = 3;
  constexpr int64_t kFloat = 5;
  int64_t bytes = std::ssize(attribute.name) + std::ssize(attribute.extras) + 3 * kFieldOverhead + kNumber;
  if (const auto* text = std::get_if<std::string>(&attribute.value)) bytes += std::ssize(*text);
  if (const auto* ints = std::get_if<Ints>(&attribute.value)) bytes += kNumber * std::ssize(*ints);
  if (const auto* floats = std::get_if<std::vector<float>>(&attribute.value)) bytes += kFloat * std::ssize(*floats);
  if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) bytes += tensor->byte_size();
  return bytes;
}

}  // namespace

int64_t ModelHeader::OpsetOf(std::string_view domain) const {
  const auto found = std::ranges::find(opsets, domain, &OpsetImport::domain);
  return found == opsets.end() ? 0 : found->version;
}

void ModelHeader::Import(const std::string& domain, int64_t version) {
  if (!std::ranges::contains(opsets, domain, &OpsetImport::domain)) opsets.push_back({domain, version});
}

int64_t Model::EstimateBytes(const Node& node) {
  const Operation& operation = node.operation();
  const size_t text =
      operation.op_type.size() + operation.domain.size() + operation.name.size() + operation.extras.size();
  int64_t bytes = static_cast<int64_t>(text) + kFieldOverhead * static_cast<int64_t>(node.input_count() + 2);
  for (const Value* output : node.outputs()) bytes += output == nullptr ? 0 : std::ssize(output->name());
  for (const Attribute& attribute : operation.attributes) bytes += BytesOf(attribute);
  return bytes;
}

int64_t Model::EstimateBytes(const Value& value) const {
  const int64_t rank = value.shape() == nullptr ? 0 : std::ssize(*value.shape());
  const int64_t entry = std::ssize(value.name()) + 3 * rank + 5 * kFieldOverhead;
  return DataBytes(value) + (header_.lists_initializers_as_inputs() ? 3 * entry : entry);
}

const Graph& Model::NewGraph(bool is_sealed, std::string extras) {
  Graph& graph = graphs_.emplace_back();
  graph.id_ = graphs_.size() - 1;
  graph.is_sealed_ = is_sealed;
  graph.extras_ = std::move(extras);
  graph.first_ = graph.return_ = &Edit(NewNode({.op = Op::kReturn}));
  graph.return_->graph_ = &graph;
  return graph;
}

Value& Model::NewValue(std::string name, Value::Role role) {
  Value& value = values_.emplace_back();
  value.id_ = values_.size() - 1;
  value.name_ = std::move(name);
  value.role_ = role;
  return value;
}

const Value& Model::AddInput(const Graph& graph, std::string name, Type type) {
  Value& value = NewValue(std::move(name), Value::Role::kInput);
  value.facts_.type = std::move(type);
  value.graph_ = &Edit(graph);
  value.graph_->inputs_.push_back(&value);
  return value;
}

const Value& Model::AddVariable(const Graph& graph, std::string name, Type type) {
  Value& value = NewValue(std::move(name), Value::Role::kVariable);
  value.facts_.type = std::move(type);
  Insert(value, graph);
  return value;
}

void Model::SetOutputs(const Graph& graph, std::vector<Port> ports, std::span<const Value* const> values) {
  WHITTLE_CHECK(ports.size() == values.size());
  for (Use& use : graph.return_->inputs_) Unlink(use);
  graph.return_->inputs_.clear();
  Edit(graph).ports_ = std::move(ports);
  SetInputs(*graph.return_, values);
  for (Use& use : graph.return_->inputs_) Link(use);
}

const Value& Model::NewConstant(std::string name, Tensor tensor) {
  Value& value = NewValue(std::move(name), Value::Role::kConstant);
  value.facts_.type = Type::Of(tensor);
  value.facts_.contents = std::move(tensor);
  return value;
}

const Node& Model::NewNode(Operation operation) {
  Node& node = nodes_.emplace_back();
  node.id_ = nodes_.size() - 1;
  node.operation_ = std::move(operation);
  return node;
}

const Value* Model::AddOutput(const Node& node, std::optional<std::string> name) {
  WHITTLE_CHECK(node.graph_ == nullptr);
  Value* value = name ? &NewValue(std::move(*name), Value::Role::kResult) : nullptr;
  if (value != nullptr) value->producer_ = &Edit(node);
  return Edit(node).outputs_.emplace_back(value);
}

void Model::SetInputs(const Node& node, std::span<const Value* const> inputs) {
  WHITTLE_CHECK(node.inputs_.empty());
  Node& user = Edit(node);
  user.inputs_.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    user.inputs_[i].user_ = &user;
    user.inputs_[i].value_ = inputs[i] == nullptr ? nullptr : &Edit(*inputs[i]);
  }
}

void Model::AddAttribute(const Node& node, Attribute attribute) {
  Edit(node).operation_.attributes.push_back(std::move(attribute));
}

void Model::SetOp(const Node& node, Op op) { Edit(node).operation_.op = op; }

void Model::Insert(const Value& constant, const Graph& graph) {
  WHITTLE_CHECK(constant.graph_ == nullptr && constant.producer_ == nullptr);
  Edit(constant).graph_ = &Edit(graph);
  Edit(graph).initializers_.push_back(&constant);
  if (constant.role_ == Value::Role::kConstant) estimated_bytes_ += EstimateBytes(constant);
}

void Model::InsertBefore(const Node& node, const Node& position) {
  WHITTLE_CHECK(node.graph_ == nullptr && position.graph_ != nullptr);
  Enter(Edit(node), Edit(position));
  for (Use& use : Edit(node).inputs_) Link(use);
  for (const Graph* body : node.bodies()) Edit(*body).owner_ = &Edit(node);
  estimated_bytes_ += EstimateBytes(node);
}

const Value& Model::InsertNew(Operation operation, std::span<const Value* const> inputs, std::string output_name,
                              const Node& position) {
  const Node& node = NewNode(std::move(operation));
  SetInputs(node, inputs);
  const Value& output = *AddOutput(node, std::move(output_name));
  InsertBefore(node, position);
  return output;
}

void Model::Rename(const Value& value, std::string name) { Edit(value).name_ = std::move(name); }
void Model::Rename(const Node& node, std::string name) { Edit(node).operation_.name = std::move(name); }
void Model::Pin(const Value& value) { Edit(value).is_pinned_ = true; }
void Model::SetFacts(const Value& value, Facts facts) { Edit(value).facts_ = std::move(facts); }
void Model::MarkFresh(const Node& node) { Edit(node).is_stale_ = false; }

void Model::Declare(const Value& value, Declaration declaration) {
  Edit(value).declaration_ = std::make_unique<const Declaration>(std::move(declaration));
}

void Model::DeclareOutput(const Graph& graph, size_t slot, Declaration declaration) {
  Edit(graph).ports_.at(slot).declaration = std::move(declaration);
}

void Model::SetInitial(const Value& value, Initial initial) {
  Edit(value).initial_ = std::make_unique<const Initial>(std::move(initial));
}

void Model::MarkStale(const Node& node) {
  Node* stale = node.op() == Op::kReturn ? node.graph_->owner_ : &Edit(node);
  if (stale != nullptr) stale->is_stale_ = true;
}

void Model::ReplaceOperation(const Node& node, Operation operation, std::span<const Value* const> inputs) {
  Node& edited = Edit(node);
  estimated_bytes_ -= EstimateBytes(node);
  for (Use& use : edited.inputs_) Unlink(use);
  edited.inputs_.clear();
  edited.operation_ = std::move(operation);
  edited.is_stale_ = true;
  SetInputs(node, inputs);
  for (Use& use : edited.inputs_) Link(use);
  estimated_bytes_ += EstimateBytes(node);
}

void Model::FreezeDefaults() {
  Graph& graph = Edit(*main_);
  for (const Value* input : graph.inputs_) {
    const auto* tensor = std::get_if<Tensor>(&input->initial());
    if (tensor == nullptr || input->is_pinned()) continue;
    Value& value = Edit(*input);
    value.role_ = Value::Role::kConstant;
    value.facts_ = {.type = Type::Of(*tensor), .contents = *tensor};
    value.initial_.reset();
    value.graph_ = nullptr;
    Insert(value, graph);
  }
  std::erase_if(graph.inputs_, [](const Value* input) { return input->role() == Value::Role::kConstant; });
}

void Model::EraseFunctions(const std::function<bool(const Function&)>& is_unused) {
  std::deque<Function> kept;
  std::unordered_map<const Function*, const Function*> moved;
  for (const Function& function : functions_) {
    if (!is_unused(function)) {
      moved[&function] = &kept.emplace_back(function);
      continue;
    }
    for (const Node* node : NodesUnder(*function.body, Sealed::kInclude)) estimated_bytes_ -= EstimateBytes(*node);
  }
  for (Node& node : nodes_) node.operation_.callee = moved[node.operation_.callee];
  functions_.swap(kept);
}

void Model::ReplaceUses(const Value& old_value, const Value& replacement) {
  WHITTLE_CHECK(&old_value != &replacement && replacement.graph_ != nullptr);
  while (Use* use = old_value.first_use_) {
    Unlink(*use);
    use->value_ = &Edit(replacement);
    Link(*use);
    MarkStale(*use->user_);
  }
}

void Model::Hoist(const Graph& body) {
  WHITTLE_CHECK(body.owner_ != nullptr && body.inputs_.empty());
  Node& owner = *body.owner_;
  for (const Value* initializer : body.initializers()) {
    Edit(*initializer).graph_ = owner.graph_;
    owner.graph_->initializers_.push_back(initializer);
  }
  while (body.first_ != body.return_) {
    Node& node = *body.first_;
    Leave(node);
    Enter(node, owner);
  }
}

std::vector<const Value*> Model::Erase(const Node& node) {
  for (const Value* output : node.outputs_) WHITTLE_CHECK(output == nullptr || !output->is_needed());
  std::vector<const Value*> released;
  Leave(Edit(node));
  Drop(Edit(node), released);
  std::erase_if(released, [](const Value* value) { return value->graph_ == nullptr; });
  return released;
}

void Model::Erase(const Value& initializer) {
  WHITTLE_CHECK(initializer.use_count_ == 0 && initializer.producer_ == nullptr && initializer.graph_ != nullptr);
  if (initializer.role_ == Value::Role::kConstant) estimated_bytes_ -= EstimateBytes(initializer);
  if (initializer.role_ == Value::Role::kInput) std::erase(initializer.graph_->inputs_, &initializer);
  Edit(initializer).graph_ = nullptr;
  Edit(initializer).facts_ = {};
}

void Model::Drop(Node& node, std::vector<const Value*>& released) {
  for (const Graph* body : node.bodies()) {
    for (Node* inner = body->first_; inner != nullptr; inner = inner->next_) Drop(*inner, released);
    for (const Value* initializer : body->initializers()) Erase(*initializer);
    for (const Value* input : body->inputs_) Edit(*input).graph_ = nullptr;
  }
  for (Use& use : node.inputs_) {
    if (use.value_ != nullptr) released.push_back(use.value_);
    Unlink(use);
  }
  if (node.op() != Op::kReturn) estimated_bytes_ -= EstimateBytes(node);
  for (const Value* output : node.outputs_) {
    if (output == nullptr) continue;
    Edit(*output).graph_ = nullptr;
    Edit(*output).facts_ = {};
  }
  node.graph_ = nullptr;
  node.inputs_ = {};
}

void Model::Enter(Node& node, Node& position) {
  node.graph_ = position.graph_;
  node.next_ = &position;
  node.previous_ = std::exchange(position.previous_, &node);
  (node.previous_ != nullptr ? node.previous_->next_ : node.graph_->first_) = &node;
  for (const Value* output : node.outputs_) {
    if (output != nullptr) Edit(*output).graph_ = node.graph_;
  }
}

void Model::Leave(Node& node) {
  (node.previous_ != nullptr ? node.previous_->next_ : node.graph_->first_) = node.next_;
  node.next_->previous_ = node.previous_;
}

void Model::Link(Use& use) {
  Value* value = use.value_;
  if (value == nullptr) return;
  use.previous_ = nullptr;
  use.next_ = std::exchange(value->first_use_, &use);
  if (use.next_ != nullptr) use.next_->previous_ = &use;
  ++value->use_count_;
  if (use.user_->op() == Op::kReturn) ++value->return_count_;
}

void Model::Unlink(Use& use) {
  Value* value = use.value_;
  if (value == nullptr) return;
  (use.previous_ != nullptr ? use.previous_->next_ : value->first_use_) = use.next_;
  if (use.next_ != nullptr) use.next_->previous_ = use.previous_;
  --value->use_count_;
  if (use.user_->op() == Op::kReturn) --value->return_count_;
}

}  // namespace whittle
