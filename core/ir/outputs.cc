#include "core/ir/outputs.h"

#include <algorithm>
#include <unordered_map>

#include "core/tensor/numbers.h"

namespace whittle {
namespace {

// OpenVINO cannot read one as an output. Identity takes these types at every opset, and export has a spelling of its
// own for an empty list of sizes.
bool IsEmptyConstant(const Value& value) {
  return value.role() == Value::Role::kConstant && value.contents() != nullptr && value.contents()->count() == 0 &&
         HoldsNumbers(value.dtype()) && (value.dtype() != DType::kInt64 || value.contents()->shape().size() > 1);
}

// Whether the value can be this output with no copy, if it is no other output too.
bool CanBeOutput(const Graph& graph, size_t slot, const Value& value) {
  const bool is_new = value.graph() == nullptr;
  if (!is_new && value.graph() != &graph) return graph.is_sealed() && value.name() == graph.ports()[slot].name;
  if (IsEmptyConstant(value) && graph.owner() == nullptr && !value.is_pinned()) return false;
  if (value.name() == graph.ports()[slot].name) return true;
  // Not even a Loop's state that is handed on unchanged: OpenVINO refuses a body that returns its own input.
  if (value.role() == Value::Role::kInput) return false;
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
