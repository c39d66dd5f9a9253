#include "core/interface/changes.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/base/text.h"
#include "core/ops/op_def.h"

namespace whittle {
namespace {

using Kind = InterfaceChange::Kind;

bool HidesShape(const Node& node) {
  if (!node.bodies().empty()) return true;
  if (!ops::NameHasTrait(node, ops::Trait::kShapedByOperands)) return false;
  const bool has_data = node.op() != Op::kConstantOfShape && node.op() != Op::kRange;
  for (size_t slot = has_data ? 1 : 0; slot < node.input_count(); ++slot) {
    if (node.input(slot) != nullptr && node.input(slot)->role() != Value::Role::kConstant) return true;
  }
  // A -1 beside a dynamic size is unknown to a runtime, even where it comes to a number.
  const Tensor* target = node.op() == Op::kReshape && node.input(1) != nullptr ? node.input(1)->contents() : nullptr;
  return target != nullptr && std::ranges::contains(target->AsInts().value_or(Ints()), -1);
}

// By value id.
std::vector<bool> FindHiddenShapes(const Model& model) {
  std::vector<bool> is_hidden(model.value_id_limit());
  for (const Node& node : model.graph().nodes()) {
    bool hides = HidesShape(node);
    for (size_t slot = 0; slot < node.input_count(); ++slot)
      hides |= node.input(slot) != nullptr && is_hidden[node.input(slot)->id()];
    for (const Value* output : node.outputs()) {
      if (output != nullptr) is_hidden[output->id()] = hides;
    }
  }
  return is_hidden;
}

// The output's declaration with the numbers that the result's value_info lets a runtime find.
std::string InferableType(const Port& port, const Value& value) {
  const Type& declared = port.declaration.type;
  const Shape* inferred = value.shape();
  if (inferred == nullptr || !declared.is_tensor()) return Printable(declared.ToString());
  Shape shape = declared.shape() != nullptr ? *declared.shape() : Shape(inferred->size());
  for (size_t axis = 0; axis < shape.size() && shape.size() == inferred->size(); ++axis) {
    if (!shape[axis].number() && (*inferred)[axis].number()) shape[axis] = (*inferred)[axis];
  }
  return Printable(declared.WithShape(shape).ToString());
}

}  // namespace

std::vector<InterfaceEntry> InterfaceOf(const Model& model) {
  const Graph& graph = model.graph();
  const std::vector<bool> is_hidden = FindHiddenShapes(model);
  std::vector<InterfaceEntry> entries;
  for (const Value* input : graph.inputs())
    entries.push_back({input->name(), true, Printable(input->declaration().type.ToString())});
  for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
    const Port& port = graph.ports()[slot];
    entries.push_back({port.name, false, Printable(port.declaration.type.ToString()),
                       is_hidden[graph.return_node().input(slot)->id()]});
  }
  return entries;
}

std::vector<InterfaceChange> FindInterfaceChanges(const std::vector<InterfaceEntry>& before, const Model& result) {
  const Graph& graph = result.graph();
  std::map<std::pair<bool, std::string>, const InterfaceEntry*> unmatched;
  for (const InterfaceEntry& entry : before) unmatched[{!entry.is_input, entry.name}] = &entry;
  const auto known = unmatched;

  std::vector<InterfaceChange> changes;
  const auto compare = [&](const std::string& name, bool is_input, const Declaration& declaration,
                           const std::string& inferable) {
    const std::string declared = Printable(declaration.type.ToString());
    unmatched.erase({!is_input, name});
    const auto old = known.find({!is_input, name});
    if (old == known.end()) {
      changes.push_back({Printable(name), is_input, Kind::kAdded, "", declared});
    } else if (old->second->declared != declared) {
      changes.push_back({Printable(name), is_input, Kind::kRedeclared, old->second->declared, declared});
    } else if (old->second->is_behind_shape_subgraph && inferable != declared) {
      changes.push_back({Printable(name), is_input, Kind::kInferable, declared, inferable});
    }
  };
  for (const Value* input : graph.inputs()) compare(input->name(), true, input->declaration(), "");
  for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
    const Port& port = graph.ports()[slot];
    compare(port.name, false, port.declaration, InferableType(port, *graph.return_node().input(slot)));
  }
  for (const auto& [key, entry] : unmatched)
    changes.push_back({Printable(entry->name), entry->is_input, Kind::kRemoved, entry->declared, ""});
  return changes;
}

}  // namespace whittle
