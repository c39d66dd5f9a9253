#include "core/convert/hazards.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/convert/hazard_sources.h"
#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/views.h"

namespace whittle::convert {
namespace {

using enum Op;
using ops::Trait;

bool IsFloat(const Value* value) { return value != nullptr && value->dtype() == DType::kFloat; }

bool IsReciprocal(const Value* value) {
  const Node* node = value->producer();
  return node != nullptr && (node->op() == kReciprocal || (node->op() == kDiv && node->input(0)->is_constant()) ||
                             (node->op() == kPow && ops::FillOf(node->input(1)).value_or(0) < 0));
}

// A sum over its count, or a value over its norm.
bool IsQuotient(const Node& node) {
  if (node.op() == kDiv) return !node.input(0)->is_constant() && !node.input(1)->is_constant();
  return node.op() == kMul && std::ranges::any_of(node.inputs(), IsReciprocal) &&
         std::ranges::none_of(node.inputs(), &Value::is_constant);
}

bool Squashes(const Node& node) {
  return ops::NameHasTrait(node, Trait::kSquashes) || node.op() == kAttention ||
         (node.op() == kClip && ops::Clip(node).min() && ops::Clip(node).max());
}

// Why a small change of an operand can be a large one of the result. Null if it cannot.
const char* WhyExact(const Node& node, size_t slot) {
  if (node.op() == kSin || node.op() == kCos) return "it computes an angle";
  if (node.op() == kLog) return "a logarithm needs the small numbers that the type lacks";
  const bool is_stepped =
      node.op() == kCast ? IsInteger(node.output(0)->dtype()) : ops::NameHasTrait(node, Trait::kOrdersValues);
  const bool is_coordinate = slot > 0 && ops::NameHasTrait(node, Trait::kTakesCoordinates);
  return is_stepped || is_coordinate ? "its result is rounded, compared or used as a coordinate" : nullptr;
}

// It shifts or scales its one computed operand. Gives that operand, or null.
const Value* OperandOfRescaling(const Node& node) {
  const bool is_affine = node.op() == kAdd || node.op() == kSub || node.op() == kMul || node.op() == kDiv;
  const auto is_setting = [](const Value* input) { return StoredTensor(*input) != nullptr && !IsWeight(input); };
  if (!is_affine || is_setting(node.input(0)) == is_setting(node.input(1))) return nullptr;
  return node.input(is_setting(node.input(0)) ? 1 : 0);
}

class HazardFinder {
 public:
  HazardFinder(const Model& model, const TypeGroups& groups, const ValueRanges& ranges, Holds& holds)
      : model_(model), groups_(groups), sources_(model, groups, ranges), holds_(holds) {}

  void Run() {
    for (const Value* value : groups_.values()) {
      if (const std::optional<Hazard> hazard = sources_.StartingAt(*value)) Spread(*value, *hazard);
    }
    for (const Node* node : NodesUnder(model_.graph(), Sealed::kSkip)) {
      for (size_t slot = 0; slot < node->input_count(); ++slot) {
        const char* reason = IsFloat(node->input(slot)) ? WhyExact(*node, slot) : nullptr;
        if (reason != nullptr) HoldUpstream(*node, *node->input(slot), reason);
      }
    }
    HoldRawInputs();
  }

 private:
  void Spread(const Value& start, const Hazard& hazard) {
    for (std::vector open = {&start}; !open.empty();) {
      const Value* value = open.back();
      open.pop_back();
      if (!IsFloat(value)) continue;
      const auto [entry, is_new] = reaches_.emplace(value, hazard.reach);
      if (!is_new && entry->second >= hazard.reach) continue;
      entry->second = hazard.reach;
      holds_.Add(*value, hazard.reason);
      for (const Use& use : value->uses()) {
        if (IsControlFlow(use.user())) {
          open.append_range(HandedOnBy(use));
        } else if (Passes(use.user(), hazard.reach)) {
          open.append_range(use.user().outputs());
        }
      }
    }
  }

  std::span<const Value* const> HandedOnBy(const Use& use) const {
    if (groups_.Of(use) > TypeGroups::kEither) return groups_.ValuesIn(groups_.Of(use));
    const Node* owner = use.user().op() == kReturn ? use.user().graph()->owner() : &use.user();
    return owner == nullptr ? std::span<const Value* const>() : owner->outputs();
  }

  bool Passes(const Node& node, Reach reach) const {
    if (Squashes(node)) return false;
    if (reach == Reach::kUntilSquashed) return !IsQuotient(node) && node.op() != kExp;
    const auto is_plain_data = [&](const Value* input) { return sources_.IsData(input) && !reaches_.contains(input); };
    const bool scales = node.op() == kMul || node.op() == kDiv || ops::IsProduct(node);
    return !scales || std::ranges::none_of(node.inputs(), is_plain_data);
  }

  // Back to the layer that made the data, or to the inputs.
  void HoldUpstream(const Node& consumer, const Value& operand, const char* reason) {
    holds_.Add(consumer, reason);
    for (std::vector open = {&operand}; !open.empty();) {
      const Node* node = IsFloat(open.back()) ? open.back()->producer() : nullptr;
      open.pop_back();
      if (node == nullptr || !node->bodies().empty() || !upstream_.insert(node).second) continue;
      const bool is_layer =
          ops::IsProduct(*node) ? sources_.IsData(node->output(0)) : std::ranges::any_of(node->inputs(), IsWeight);
      if (is_layer) continue;
      holds_.Add(*node, reason);
      if (!Squashes(*node)) open.append_range(node->inputs());
    }
  }

  // An input has any range and precision until the model has normalized it, and one that is only handed back must not
  // be rounded. The Cast comes later at no cost.
  void HoldRawInputs() {
    std::unordered_set<const Value*> raw;
    for (const Value* input : model_.graph().inputs()) {
      if (IsFloat(input) && groups_.Of(*input) == TypeGroups::kKept && StoredTensor(*input) == nullptr)
        raw.insert(input);
    }
    std::vector<const Value*> held;
    for (const Node& node : model_.graph().nodes()) {
      if (!raw.contains(ops::MovesData(node) ? node.input(0) : OperandOfRescaling(node))) continue;
      for (const Value* output : node.outputs()) {
        if (output != nullptr) raw.insert(output);
        if (output != nullptr && (!ops::MovesData(node) || output->is_returned())) held.push_back(output);
      }
    }
    for (const Value* value : held) {
      for (const Node* node = value->producer(); node != nullptr && raw.erase(value) > 0; node = value->producer()) {
        holds_.Add(*node, "it works on an input as it is given");
        value = ops::MovesData(*node) ? node->input(0) : OperandOfRescaling(*node);
      }
    }
  }

  const Model& model_;
  const TypeGroups& groups_;
  HazardSources sources_;
  Holds& holds_;
  std::unordered_map<const Value*, Reach> reaches_;
  std::unordered_set<const Node*> upstream_;
};

}  // namespace

void HoldHazards(const Model& model, const TypeGroups& groups, const ValueRanges& ranges, Holds& holds) {
  HazardFinder(model, groups, ranges, holds).Run();
}

}  // namespace whittle::convert
