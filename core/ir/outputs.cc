#include "core/ir/outputs.h"

#include <algorithm>
#include <unordered_map>

#include "core/tensor/numbers.h"

namespace whittle {
namespace {

// OpenVINO cannot read one as the output of a model or of a body. Identity takes these types at every opset.
bool IsEmptyConstantOutput(const Value& value) {
  return value.role() == Value::Role::kConstant && value.is_returned() && !value.is_pinned() &&
         value.contents() != nullptr && value.contents()->count() == 0 && HoldsNumbers(value.dtype());
}

// OpenVINO takes an earlier output that a body captures for one more output of that body.
bool IsCapturedEarlyOutput(const Graph& graph, size_t slot, const Value& value) {
  const auto is_capture = [&](const Use& use) { return use.user().graph() != &graph; };
  return !graph.is_sealed() && slot + 1 < graph.ports().size() && !value.is_pinned() && HoldsNumbers(value.dtype()) &&
         value.role() != Value::Role::kInput && std::ranges::any_of(value.uses(), is_capture);
}

// Whether the value can be this output with no copy, if it is no other output too.
bool CanBeOutput(const Graph& graph, size_t slot, const Value& value) {
  const bool is_new = value.graph() == nullptr;
  if (!is_new && value.graph() != &graph) return graph.is_sealed() && value.name() == graph.ports()[slot].name;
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

bool IsWrittenAsEmptyList(const Value& value, int64_t opset) {
  return IsEmptyConstantOutput(value) && value.dtype() == DType::kInt64 && value.shape()->size() == 1 && opset >= 13;
}

std::vector<bool> OutputsNeedingCopies(const Graph& graph, int64_t opset) {
  std::vector<bool> needs_copy;
  std::unordered_map<const Value*, const std::string*> name_taken;
  for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
    const Value* value = graph.return_node().input(slot);
    const std::string& name = graph.ports()[slot].name;
    const bool is_unreadable =
        !graph.is_sealed() && IsEmptyConstantOutput(*value) && !IsWrittenAsEmptyList(*value, opset);
    needs_copy.push_back(is_unreadable || IsCapturedEarlyOutput(graph, slot, *value) ||
                         !CanBeOutput(graph, slot, *value) || *name_taken.emplace(value, &name).first->second != name);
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
