#include "core/rewrite/patch.h"

#include <algorithm>
#include <memory_resource>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "core/ops/op_def.h"
#include "core/rewrite/pass_context.h"

namespace whittle {

Patch::Patch(PassContext& context, const Node& root)
    : context_(context), model_(context.editable_), root_(root), position_(&root) {}

int64_t Patch::opset() const { return model_.header().OpsetOf(""); }

const Options& Patch::options() const { return context_.options; }
const Graph& Patch::main_graph() const { return model_.graph(); }

const Value& Patch::Constant(Tensor tensor) {
  return *constants_.emplace_back(&model_.NewConstant("", std::move(tensor)), position_).item;
}

const Node& Patch::Emit(Operation operation, const std::vector<const Value*>& inputs, size_t outputs) {
  const Op op = std::exchange(operation.op, Op::kOpaque);
  if (op != Op::kOpaque) {
    operation.op_type = ops::DefOf(op).name;
    operation.domain = ops::DomainName(ops::DefOf(op).domain);
  }
  operation.opset = model_.header().OpsetOf(operation.domain);
  if (operation.opset == 0 && !operation.domain.empty()) operation.opset = ops::DefOf(op).first_opset;
  const Node& node = model_.NewNode(std::move(operation));
  model_.SetInputs(node, inputs);
  for (size_t slot = 0; slot < outputs; ++slot) model_.AddOutput(node, "");
  nodes_.emplace_back(&node, position_);
  if (ops::Classify(node) != op) {
    refusal_ = "the model's opset lacks an operator that the rewrite needs";
    return node;
  }
  model_.SetOp(node, op);
  if (const auto refreshed = context_.inference.Refresh(node); !refreshed) status_ = std::unexpected(refreshed.error());
  return node;
}

const Value& Patch::Emit(Op op, const std::vector<const Value*>& inputs, std::vector<Attribute> attributes) {
  return *Emit({.op = op, .attributes = std::move(attributes)}, inputs, 1).output(0);
}

const Value& Patch::Precompute(const Value& value, const Value* old) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (value.graph() != nullptr || value.producer() == nullptr) return value;
  const bool is_small = value.small_contents() != nullptr;
  const Value& result = is_small ? Constant(*value.contents()) : value;
  if (old != nullptr) model_.Rename(result, old->name());
  if (is_small) return result;
  if (!value.is_constant() || context_.stores == PassContext::Stores::kNothing)
    refusal_ = "the new weight would be computed at run time";
  precomputed_.push_back(&value);
  reserved_bytes_ += model_.EstimateBytes(value) - BytesFreedWith(old, 0);
  return result;
}

bool Patch::IsPrecomputed(const Value& value) const { return context_.precomputed.contains(value.id()); }

// The stored bytes that nothing will need once the operand's consumer has gone.
int64_t Patch::BytesFreedWith(const Value* operand, int depth) const {
  constexpr int kMaxDepth = 4;
  if (operand == nullptr || !operand->has_one_use() || operand->is_pinned()) return 0;
  if (operand->role() == Value::Role::kConstant || IsPrecomputed(*operand)) return model_.EstimateBytes(*operand);
  const Node* producer = operand->producer();
  if (producer == nullptr || producer->outputs().size() != 1 || depth == kMaxDepth) return 0;
  int64_t bytes = 0;
  for (const Value* input : producer->inputs()) bytes += BytesFreedWith(input, depth + 1);
  return bytes;
}

void Patch::Substitute(const Value& old_value, const Value& replacement) {
  if (old_value.is_needed()) substitutions_.emplace_back(&old_value, &replacement);
}

Outcome Patch::Done() { return {.is_rewritten = !refusal_, .refusal = refusal_}; }

Outcome Patch::Replace(const std::vector<const Value*>& replacements) {
  for (size_t slot = 0; slot < root_.outputs().size(); ++slot) {
    const Value* output = root_.output(slot);
    if (output == nullptr || !output->is_needed()) continue;
    WHITTLE_CHECK(slot < replacements.size() && replacements[slot] != nullptr);
    Substitute(*output, *replacements[slot]);
  }
  return Done();
}

Outcome Patch::Inline(const Graph& body) {
  WHITTLE_CHECK(body.owner() == &root_);
  inlined_ = &body;
  return Replace(body.return_node().inputs());
}

Refusal Patch::WhyNotFolded() const { return context_.folder.RefusalOf(root_); }

bool Patch::LacksKernel() const { return context_.folder.LacksKernel(root_); }

std::vector<const Node*> Patch::new_nodes() const {
  return {std::from_range, std::views::transform(nodes_, &Placed<Node>::item)};
}

Patch::DeadCode Patch::FindDeadCode() const {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const Value*, ptrdiff_t> gained(2 * nodes_.size(), &memory);
  std::vector<const Value*> weakened;
  for (const auto& [node, position] : nodes_) {
    for (const Value* input : node->inputs()) ++gained[input];
  }
  for (const auto& [old_value, replacement] : substitutions_) {
    gained[replacement] += static_cast<ptrdiff_t>(old_value->use_count());
    gained[weakened.emplace_back(old_value)] -= static_cast<ptrdiff_t>(old_value->use_count());
  }
  const auto is_unread = [&](const Value* value) {
    return value == nullptr || (!value->is_pinned() && static_cast<ptrdiff_t>(value->use_count()) + gained[value] <= 0);
  };
  DeadCode dead;
  std::pmr::unordered_set<const void*> seen(nodes_.size(), &memory);
  while (!weakened.empty()) {
    const Value* value = weakened.back();
    weakened.pop_back();
    if (value == nullptr || !is_unread(value)) continue;
    if (value->role() == Value::Role::kConstant && seen.insert(value).second) dead.constants.push_back(value);
    const Node* producer = value->producer();
    if (producer == nullptr || seen.contains(producer) || !std::ranges::all_of(producer->outputs(), is_unread))
      continue;
    seen.insert(dead.nodes.emplace_back(producer));
    for (const Value* input : producer->inputs()) --gained[weakened.emplace_back(input)];
  }
  return dead;
}

}  // namespace whittle
