#include "core/convert/retype.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/ir/values.h"

namespace whittle::convert {
namespace {

Declaration Redeclared(const Declaration& declaration, DType dtype) {
  return {.type = WithDtype(declaration.type, dtype), .notes = declaration.notes};
}

void SetAttribute(Operation& operation, const std::string& name, Attribute::Content value) {
  std::erase_if(operation.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  operation.attributes.push_back({.name = name, .value = std::move(value)});
}

class Retyper {
 public:
  Retyper(Model& model, const TypeGroups& groups, const Plan& plan, WeightCaster& caster)
      : model_(model),
        groups_(groups),
        plan_(plan),
        caster_(caster),
        from_(groups.change().from),
        to_(groups.change().to) {}

  Result<int64_t> Run() {
    const std::vector<const Node*> nodes = NodesUnder(model_.graph(), Sealed::kSkip);
    const std::vector<const Graph*> graphs = GraphsUnder(model_.graph(), Sealed::kSkip);
    for (const Value* value : ValuesUnder(model_.graph())) {
      if (value->dtype() != from_) continue;
      if (groups_.Of(*value) == TypeGroups::kEither) {
        WHITTLE_TRY(RetypeConstant(*value));
      } else {
        RetypeValue(*value);
      }
    }
    for (const auto& [id, rewiring] : rewirings_)
      model_.ReplaceOperation(*rewiring.node, rewiring.node->operation(), rewiring.inputs);
    for (const Value* constant : replaced_) model_.Erase(*constant);
    for (const Graph* graph : graphs) RedeclareOutputs(*graph);
    for (const Node* node : nodes) {
      WHITTLE_TRY(RetypeAttribute(*node));
      ForgetConstants(*node);
      RemoveIfIdle(*node);
    }
    return added_casts_;
  }

 private:
  struct Rewiring {
    const Node* node;
    std::vector<const Value*> inputs;
  };

  std::vector<const Use*> UsesThatWant(const Value& value, DType dtype) const {
    std::vector<const Use*> uses;
    for (const Use& use : value.uses()) {
      const TypeGroups::Id group = groups_.Of(use);
      if (group != TypeGroups::kEither && (plan_.converts[group] ? to_ : from_) == dtype) uses.push_back(&use);
    }
    return uses;
  }

  // The uses are changed later, all of a node at once.
  void Rewire(const std::vector<const Use*>& uses, const Value& replacement) {
    for (const Use* use : uses) {
      Rewiring& rewiring = rewirings_[use->user().id()];
      if (rewiring.node == nullptr) rewiring = {&use->user(), use->user().inputs()};
      rewiring.inputs[use->slot()] = &replacement;
    }
  }

  void RetypeValue(const Value& value) {
    const bool converts = plan_.converts[groups_.Of(value)];
    if (converts) {
      model_.SetFacts(value, {.type = WithDtype(value.type(), to_), .is_declared = value.facts().is_declared});
      if (value.declaration().type.is_tensor()) model_.Declare(value, Redeclared(value.declaration(), to_));
    }
    CastFor(value, converts ? from_ : to_);
  }

  void CastFor(const Value& value, DType dtype) {
    const std::vector<const Use*> uses = UsesThatWant(value, dtype);
    if (uses.empty()) return;
    constexpr int64_t kOpsetIfNone = 13;
    model_.header().Import("", kOpsetIfNone);
    const Operation cast{.op = Op::kCast,
                         .op_type = "Cast",
                         .opset = model_.header().OpsetOf(""),
                         .attributes = {{"to", static_cast<int64_t>(dtype)}}};
    const Node& position = value.producer() != nullptr ? *value.producer()->next() : *value.graph()->nodes().begin();
    const Value& result = model_.InsertNew(cast, std::array{&value}, value.name() + "_" + NameOf(dtype), position);
    model_.SetFacts(result, {.type = WithDtype(value.type(), dtype)});
    Rewire(uses, result);
    ++added_casts_;
  }

  Result<> RetypeConstant(const Value& constant) {
    std::vector<const Use*> uses = UsesThatWant(constant, to_);
    // A Cast of the constant takes either type, but only widening leaves its numbers as they are.
    for (const Use& use : constant.uses()) {
      if (groups_.Of(use) == TypeGroups::kEither && to_ == DType::kFloat) uses.push_back(&use);
    }
    if (uses.empty()) return {};
    const bool is_still_needed = uses.size() < constant.use_count();
    // A weight that is needed in both types is stored once.
    if (is_still_needed && !constant.contents()->is_small()) {
      CastFor(constant, to_);
      return {};
    }
    const Value& copy = model_.NewConstant(constant.name() + (is_still_needed ? "_" + NameOf(to_) : ""),
                                           WHITTLE_TRY(caster_.Cast(constant, to_)));
    model_.Insert(copy, *constant.graph());
    Rewire(uses, copy);
    if (!is_still_needed) replaced_.push_back(&constant);
    return {};
  }

  void RedeclareOutputs(const Graph& graph) {
    for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
      const Declaration& declaration = graph.ports()[slot].declaration;
      if (declaration.type.is_tensor() && declaration.type.dtype() == from_ &&
          graph.return_node().input(slot)->dtype() == to_)
        model_.DeclareOutput(graph, slot, Redeclared(declaration, to_));
    }
  }

  Result<> RetypeAttribute(const Node& node) {
    if ((node.op() != Op::kCast && node.op() != Op::kConstantOfShape) || !plan_.converts[groups_.Of(node)]) return {};
    Operation operation = node.operation();
    if (node.op() == Op::kCast) {
      SetAttribute(operation, "to", static_cast<int64_t>(to_));
    } else {
      const Tensor fill = node.attribute_or("value", Tensor::Filled(DType::kFloat, {1}, 0));
      SetAttribute(operation, "value", WHITTLE_TRY(caster_.Cast(fill, to_)));
    }
    model_.ReplaceOperation(node, std::move(operation), node.inputs());
    return {};
  }

  // What was folded from the old constants no longer holds.
  void ForgetConstants(const Node& node) {
    for (const Value* output : node.outputs()) {
      if (output == nullptr || !output->is_constant()) continue;
      model_.SetFacts(*output, {.type = output->type()});
      model_.MarkStale(node);
    }
  }

  void RemoveIfIdle(const Node& node) {
    if (node.op() != Op::kCast || node.has_pinned_output()) return;
    const DType dtype = node.input(0)->dtype();
    if (dtype != node.output(0)->dtype() || (dtype != from_ && dtype != to_)) return;
    model_.ReplaceUses(*node.output(0), *node.input(0));
    model_.Erase(node);
  }

  Model& model_;
  const TypeGroups& groups_;
  const Plan& plan_;
  WeightCaster& caster_;
  DType from_;
  DType to_;
  std::map<size_t, Rewiring> rewirings_;  // By node id.
  std::vector<const Value*> replaced_;
  int64_t added_casts_ = 0;
};

}  // namespace

Result<int64_t> Retype(Model& model, const TypeGroups& groups, const Plan& plan, WeightCaster& caster) {
  return Retyper(model, groups, plan, caster).Run();
}

}  // namespace whittle::convert
