#include "core/convert/hazards.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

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

// A small change of these operands can be a large one of the result.
bool NeedsExactOperand(const Node& node, size_t slot) {
  if (node.op() == kCast) return IsInteger(node.output(0)->dtype());
  if (node.op_type() == "Resize" || node.op_type() == "GridSample" || node.op_type() == "RoiAlign") return slot > 0;
  return ops::NameHasTrait(node, Trait::kOrdersValues) || node.op() == kSin || node.op() == kCos;
}

bool DequantizesWeight(const Node& node) {
  return node.op() == kDequantizeLinear && (StoredTensor(*node.input(0)) != nullptr || node.input(0)->is_constant());
}

// ONNX Runtime 1.32 crashes when it fuses a float16 Transpose that moves the first axis behind the other batch axes
// with a MatMul by a constant.
bool CrashesOrtInFloat16(const Node& node) {
  const Ints perm = node.op() == kTranspose ? ops::PermutationOf(node).value_or(Ints()) : Ints();
  const auto is_layer = [](const Use& use) {
    return use.user().op() == kMatMul && std::ranges::any_of(use.user().inputs(), [](const Value* input) {
             return input->is_constant() || StoredTensor(*input) != nullptr;
           });
  };
  return perm.size() > 2 && (perm.back() == 0 || perm.end()[-2] == 0) &&
         std::ranges::any_of(node.output(0)->uses(), is_layer);
}

class HazardFinder {
 public:
  HazardFinder(const Model& model, const TypeGroups& groups, const ValueRanges& ranges, Holds earlier)
      : model_(model), groups_(groups), sources_(model, groups, ranges), holds_(std::move(earlier)) {}

  Holds Run() && {
    for (const Value* value : groups_.values()) {
      const std::optional<Hazard> hazard =
          value->producer() != nullptr ? sources_.At(*value->producer()) : sources_.Of(*value);
      if (hazard) Spread(*value, *hazard);
    }
    for (const Node* node : NodesUnder(model_.graph(), Sealed::kSkip)) {
      HoldQuantizer(*node);
      if (groups_.change().to == DType::kFloat16 && CrashesOrtInFloat16(*node))
        holds_.Add(*node, "ONNX Runtime crashes on this Transpose in float16");
      for (size_t slot = 0; slot < node->input_count(); ++slot) {
        if (IsFloat(node->input(slot)) && NeedsExactOperand(*node, slot)) HoldUpstream(*node, *node->input(slot));
      }
    }
    return std::move(holds_);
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
    const bool scales = node.op() == kMul || node.op() == kDiv || IsProduct(node);
    return !scales || std::ranges::none_of(node.inputs(), is_plain_data);
  }

  // Back to the layer that made the data, or to the inputs.
  void HoldUpstream(const Node& consumer, const Value& operand) {
    const char* reason = consumer.op() == kSin || consumer.op() == kCos
                             ? "it computes an angle"
                             : "its result is rounded, compared or used as a coordinate";
    holds_.Add(consumer, reason);
    for (std::vector open = {&operand}; !open.empty();) {
      const Node* node = IsFloat(open.back()) ? open.back()->producer() : nullptr;
      open.pop_back();
      if (node == nullptr || !node->bodies().empty() || !upstream_.insert(node).second) continue;
      const bool is_layer =
          IsProduct(*node) ? sources_.IsData(node->output(0)) : std::ranges::any_of(node->inputs(), IsWeight);
      if (is_layer) continue;
      holds_.Add(*node, reason);
      if (!Squashes(*node)) open.append_range(node->inputs());
    }
  }

  // A runtime makes integer kernels of the nodes between a DequantizeLinear and a QuantizeLinear, unless a Cast parts
  // them.
  void HoldQuantizer(const Node& node) {
    constexpr const char* kReason = "its activations are quantized";
    const bool quantizes =
        node.op() == kDequantizeLinear || node.op_type().contains("Quantize") || node.op_type().starts_with("QLinear");
    if (!quantizes || DequantizesWeight(node)) return;
    holds_.Add(node, kReason);
    if (node.op() == kQuantizeLinear) holds_.Add(*node.input(0), kReason);
    if (node.op() == kDequantizeLinear) holds_.Add(*node.output(0), kReason);
  }

  const Model& model_;
  const TypeGroups& groups_;
  HazardSources sources_;
  Holds holds_;
  std::unordered_map<const Value*, Reach> reaches_;
  std::unordered_set<const Node*> upstream_;
};

}  // namespace

Holds FindHazards(const Model& model, const TypeGroups& groups, const ValueRanges& ranges, Holds earlier) {
  return HazardFinder(model, groups, ranges, std::move(earlier)).Run();
}

}  // namespace whittle::convert
