#include "core/rewrite/committer.h"

#include <algorithm>

#include "core/ir/outputs.h"

namespace whittle {
namespace {

constexpr std::string_view kPinned = "something outside the graph refers to the value by name";

// Identity takes sequences from opset 14, and optionals from 16.
bool CanBeCopied(const Value& value, int64_t opset) {
  return value.type().is_tensor() || opset >= (value.type().kind() == Type::Kind::kSequence ? 14 : 16);
}

bool HasPinnedValues(const Graph& graph) {
  const auto is_pinned = [](const Value* value) { return value != nullptr && value->is_pinned(); };
  return std::ranges::any_of(graph.initializers(), is_pinned) ||
         std::ranges::any_of(graph.nodes(),
                             [&](const Node& node) { return std::ranges::any_of(node.outputs(), is_pinned); });
}

}  // namespace

Committer::Committer(Patch& patch) : patch_(patch), model_(patch.workspace_.model), root_(patch.root_) {
  std::string stem;
  for (size_t slot = 0; slot < patch_.replacements_.size(); ++slot) {
    const Value* old_value = root_.output(slot);
    const Value* replacement = patch_.replacements_[slot];
    if (old_value == nullptr || replacement == nullptr) continue;
    stem = old_value->name();
    if (replacement->graph() != nullptr || !replacement->name().empty()) continue;
    model_.Rename(*replacement, stem);
    if (replacement->producer() != nullptr) model_.Rename(*replacement->producer(), root_.operation().name);
  }
  for (const Value* constant : patch_.constants_) {
    if (constant->name().empty()) model_.Rename(*constant, stem + "_const");
  }
  for (const Node* node : patch_.nodes_) {
    if (node->output(0)->name().empty()) model_.Rename(*node->output(0), stem + "_" + node->op_type());
  }
}

Result<std::string_view> Committer::FindRefusal() const {
  WHITTLE_TRY(patch_.status_);
  for (size_t slot = 0; slot < patch_.replacements_.size(); ++slot) {
    const Value* old_value = root_.output(slot);
    if (old_value == nullptr || !old_value->is_needed()) continue;
    if (const auto refusal = FindRefusal(*old_value, patch_.replacements_[slot]); !refusal.empty()) return refusal;
  }
  if (patch_.inlined_ != nullptr && HasPinnedValues(*patch_.inlined_)) return kPinned;
  return patch_.workspace_.HasRoomFor(Growth()) ? "" : kOverGrowthLimit;
}

std::string_view Committer::FindRefusal(const Value& old_value, const Value* replacement) const {
  WHITTLE_CHECK(replacement != nullptr && replacement->producer() != &root_);
  const Graph* home = replacement->graph();
  WHITTLE_CHECK(home == nullptr || home == patch_.inlined_ || home->Encloses(*root_.graph()));
  if (old_value.is_pinned()) return kPinned;
  // An invalid model can bring this about, so it is no bug of the rule's.
  if (!AreCompatible(old_value.type(), replacement->type())) return "the types do not agree";
  if (old_value.is_constant() && !replacement->is_constant()) return "a constant would be computed at run time";
  if (!CanBeCopied(*replacement, root_.opset()) && ReplacingNeedsCopy(old_value, *replacement)) {
    return "the output would need an Identity that this opset lacks";
  }
  return {};
}

int64_t Committer::Growth() const {
  int64_t growth = -Model::EstimateBytes(root_);
  std::vector<const Value*> still_read = patch_.replacements_;
  for (const Value* constant : patch_.constants_) growth += model_.EstimateBytes(*constant);
  for (const Node* node : patch_.nodes_) {
    growth += Model::EstimateBytes(*node);
    still_read.append_range(node->inputs());
  }
  for (const Value* input : root_.inputs()) {
    const bool is_freed = input != nullptr && input->role() == Value::Role::kConstant && input->has_one_use() &&
                          !input->is_pinned() && !std::ranges::contains(still_read, input);
    if (is_freed) growth -= model_.EstimateBytes(*input);
  }
  return growth;
}

std::vector<const Node*> Committer::Commit() {
  std::vector<const Node*> touched = patch_.nodes_;
  std::vector<const Value*> maybe_unneeded = patch_.constants_;
  if (patch_.inlined_ != nullptr) {
    for (const Node& node : patch_.inlined_->nodes()) touched.push_back(&node);
    model_.Hoist(*patch_.inlined_);
  }
  for (const Value* constant : patch_.constants_) model_.Insert(*constant, *root_.graph());
  for (const Node* node : patch_.nodes_) {
    model_.InsertBefore(*node, root_);
    maybe_unneeded.push_back(node->output(0));
  }
  for (size_t slot = 0; slot < patch_.replacements_.size(); ++slot) {
    const Value* old_value = root_.output(slot);
    if (old_value == nullptr || !old_value->is_needed()) continue;
    for (const Use& use : old_value->uses()) touched.push_back(&use.user());
    model_.ReplaceUses(*old_value, *patch_.replacements_[slot]);
  }
  maybe_unneeded.append_range(model_.Erase(root_));
  touched.append_range(EraseUnneeded(patch_.workspace_, std::move(maybe_unneeded)));
  return touched;
}

std::vector<const Node*> EraseUnneeded(Workspace& workspace, std::vector<const Value*> values) {
  std::vector<const Node*> touched;
  while (!values.empty()) {
    const Value* value = values.back();
    values.pop_back();
    if (value->graph() == nullptr || value->graph()->is_sealed()) continue;
    const Node* producer = value->producer();
    if (value->is_needed()) {
      if (value->has_one_use()) touched.push_back(&(*value->uses().begin()).user());
    } else if (producer == nullptr) {
      if (value->role() != Value::Role::kInput) workspace.model.Erase(*value);
    } else if (!producer->is_needed() && workspace.analyzer.IsRemovable(*producer)) {
      values.append_range(workspace.model.Erase(*producer));
    } else {
      touched.push_back(producer);
    }
  }
  return touched;
}

}  // namespace whittle
