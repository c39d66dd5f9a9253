#include "core/ir/outputs.h"

#include <algorithm>
#include <unordered_map>

namespace whittle {
namespace {

// Only a state that is handed on unchanged. ONNX Runtime reuses the iteration number's buffer, so a body
// that returned that input itself would give the last number for every iteration.
bool IsPassedThrough(const Graph& body, size_t slot, const Value& input) {
  const bool is_loop = body.owner() != nullptr && body.owner()->op() == Op::kLoop;
  return is_loop && slot + 1 < body.inputs().size() && body.inputs()[slot + 1] == &input;
}

// Whether the value can be this output with no copy, if it is no other output too.
bool CanBeOutput(const Graph& graph, size_t slot, const Value& value) {
  const bool is_new = value.graph() == nullptr;
  if (!is_new && value.graph() != &graph) return graph.is_sealed() && value.name() == graph.ports()[slot].name;
  if (value.name() == graph.ports()[slot].name) return true;
  if (value.role() == Value::Role::kInput) return IsPassedThrough(graph, slot, value);
  return !value.is_pinned() && value.role() != Value::Role::kVariable;
}

// Either list may be long, so the shorter one is searched.
bool Reads(const Node& return_node, const Value& value) {
  if (!value.is_returned()) return false;
  if (return_node.input_count() < value.use_count()) return std::ranges::contains(return_node.inputs(), &value);
  return std::ranges::any_of(value.uses(), [&](const Use& use) { return &use.user() == &return_node; });
}

}  // namespace

std::vector<bool> OutputsNeedingCopies(const Graph& graph) {
  std::vector<bool> needs_copy;
  std::unordered_map<const Value*, const std::string*> name_taken;
  for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
    const Value* value = graph.return_node().input(slot);
    const std::string& name = graph.ports()[slot].name;
    needs_copy.push_back(!CanBeOutput(graph, slot, *value) || *name_taken.emplace(value, &name).first->second != name);
  }
  return needs_copy;
}

bool ReplacingNeedsCopy(const Value& value, const Value& replacement) {
  if (!value.is_returned()) return false;
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const Node& user = use.user();
    if (user.op() != Op::kReturn) return false;
    const bool is_output_already = Reads(user, replacement);
    return is_output_already || !CanBeOutput(*user.graph(), use.slot(), replacement);
  });
}

}  // namespace whittle
