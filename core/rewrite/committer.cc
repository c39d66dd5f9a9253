#include "core/rewrite/committer.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_set>

#include "core/fold/domain_edges.h"
#include "core/fold/float16_rounding.h"
#include "core/ir/outputs.h"
#include "core/ops/ort_kernels.h"
#include "core/rewrite/miscompiled_pairs.h"
#include "core/rewrite/position_lengths.h"

namespace whittle {
namespace {

// These add in an order that a runtime chooses by the layout.
bool Sums(const Node* node) {
  constexpr std::array kSumming = {ops::Axes::kMatMul, ops::Axes::kReduce, ops::Axes::kSoftmax, ops::Axes::kTrailing};
  return std::ranges::contains(kSumming, ops::DefOf(node->op()).axes);
}

bool HasPinnedValues(const Graph& graph) {
  return std::ranges::any_of(graph.initializers(), &Value::is_pinned) ||
         std::ranges::any_of(graph.nodes(), &Node::has_pinned_output);
}

}  // namespace

class Committer {
 public:
  explicit Committer(Patch& patch) : patch_(patch), context_(patch.context_), model_(patch.model_) {}

  Result<Touched> Run(const Outcome& outcome, const Rule& rule) {
    WHITTLE_TRY(patch_.status_);
    if (const MaybeRefusal refusal = outcome.is_rewritten ? NameAndCheck(rule) : outcome.refusal) {
      context_.Decline(rule, patch_.root_, *refusal);
      return std::nullopt;
    }
    Touched touched;
    if (outcome.is_rewritten)
      WHITTLE_TRY(context_.Edit(rule, patch_.root_, [&](Model& edited) { touched = Apply(edited); }));
    return touched;
  }

 private:
  // Names come first, since they count towards the patch's size.
  MaybeRefusal NameAndCheck(const Rule& rule) {
    DropScratchWork();
    NameNewValues();
    for (const auto& [old_value, replacement] : patch_.substitutions_) {
      if (const MaybeRefusal refusal = FindRefusal(*old_value, *replacement)) return refusal;
    }
    if (patch_.inlined_ != nullptr && HasPinnedValues(*patch_.inlined_)) return kPinned;
    if (MovesRounding()) return kKeptForRounding;
    if (const MaybeRefusal refusal = FindImpossibleNode()) return refusal;
    if (JoinsMiscompiledPair()) return "OpenVINO would compute the new neighbours wrongly";
    if (const MaybeRefusal refusal = FindFlippedStep(rule)) return refusal;
    if (context_.budget.Fits(Cost()) || context_.budget.Fits(Cost() - Savings())) return {};
    return kOverGrowthLimit;
  }

  // What a rule emitted only to look at it, or to compute a small constant from it.
  void DropScratchWork() {
    std::unordered_set<const Value*> read;
    for (const auto& [old_value, replacement] : patch_.substitutions_) read.insert(replacement);
    const auto is_read = [&](const Value* value) { return read.contains(value); };
    for (const auto& [node, position] : std::views::reverse(patch_.nodes_)) {
      if (std::ranges::any_of(node->outputs(), is_read)) read.insert_range(node->inputs());
    }
    std::erase_if(patch_.nodes_, [&](const auto& node) { return std::ranges::none_of(node.item->outputs(), is_read); });
    std::erase_if(patch_.constants_, [&](const auto& constant) { return !is_read(constant.item); });
  }

  void NameNewValues() {
    for (const auto& [old_value, replacement] : patch_.substitutions_) {
      if (replacement->graph() != nullptr || !replacement->name().empty()) continue;
      model_.Rename(*replacement, old_value->name());
      const Node* maker = replacement->producer();
      if (maker != nullptr && maker->operation().name.empty() && old_value->producer() != nullptr) {
        model_.Rename(*maker, old_value->producer()->operation().name);
      }
    }
    const auto name_after = [&](const Value& value, const Node& position, const std::string& ending) {
      const Value* neighbour = position.output(0);
      if (value.name().empty())
        model_.Rename(value, (neighbour == nullptr ? "value" : neighbour->name()) + "_" + ending);
    };
    for (const auto& [constant, position] : patch_.constants_) name_after(*constant, *position, "const");
    for (const auto& [node, position] : patch_.nodes_) {
      for (const Value* output : node->outputs()) name_after(*output, *position, node->op_type());
    }
  }

  MaybeRefusal FindRefusal(const Value& old_value, const Value& replacement) const {
    const Graph* home = replacement.graph();
    WHITTLE_CHECK(home == nullptr || home == patch_.inlined_ || home->Encloses(*old_value.graph()));
    if (old_value.is_pinned()) return kPinned;
    // An invalid model can bring this about, so it is no bug of the rule's.
    if (!AreCompatible(old_value.type(), replacement.type())) return "the types do not agree";
    if (old_value.is_constant() && !replacement.is_constant()) return "a constant would be computed at run time";
    if (OrtLosesWeight(old_value, replacement))
      return "ONNX Runtime would not find a quantized weight in an outer graph";
    if (old_value.producer() != nullptr && GuardsCodes(*old_value.producer()))
      return "ONNX Runtime would lose the scales of a quantized weight";
    if (!replacement.is_constant() && IsLengthOfPositions(old_value)) return kFusersLookForLength;
    if (ReplacingNeedsCopy(old_value, replacement) && !CanBeCopied(replacement)) {
      return "the output would need an Identity that this opset lacks";
    }
    return {};
  }

  bool CanBeCopied(const Value& value) const {
    // From opset 16 on, Identity takes sequences and optionals alike.
    if (!value.type().is_complete()) return value.type().is_tensor() || patch_.opset() >= 16;
    return context_.inference.schemas().AllowsOperand("Identity", patch_.opset(), value.type()) &&
           ops::HasOrtKernel("Identity", patch_.opset(), value.dtype());
  }

  MaybeRefusal FindImpossibleNode() const {
    const std::vector<const Node*> nodes = patch_.new_nodes();
    const auto is_allowed = [&](const Node* node) { return context_.inference.schemas().AllowsTypes(*node); };
    if (!std::ranges::all_of(nodes, is_allowed))
      return "at this opset an operator that it needs does not take the type";
    // A model that ONNX Runtime could not run before is meant for another runtime.
    const auto runs = [](const Node* node) { return ops::HasOrtKernel(*node); };
    const bool loses_kernel =
        !std::ranges::all_of(nodes, runs) && std::ranges::all_of(patch_.FindDeadCode().nodes, runs);
    if (loses_kernel) return "ONNX Runtime has no kernel for a node that it needs";
    return {};
  }

  bool JoinsMiscompiledPair() const {
    const auto is_miscompiled = [](const Node* node) {
      return node->input(0) != nullptr && OpenVinoMiscompiles(*node->input(0), *node);
    };
    const auto joins_consumer = [](const Patch::Substitution& change) {
      return std::ranges::any_of(change.old_value->uses(), [&](const Use& use) {
        return use.slot() == 0 && OpenVinoMiscompiles(*change.replacement, use.user()) &&
               !OpenVinoMiscompiles(*change.old_value, use.user());
      });
    };
    return std::ranges::any_of(patch_.substitutions_, joins_consumer) ||
           (std::ranges::any_of(patch_.new_nodes(), is_miscompiled) &&
            std::ranges::none_of(patch_.FindDeadCode().nodes, is_miscompiled));
  }

  MaybeRefusal FindFlippedStep(const Rule& rule) const {
    if (rule.exactness == Exactness::kBitExact ||
        (rule.exactness == Exactness::kSameArithmetic && std::ranges::none_of(patch_.new_nodes(), Sums)))
      return {};
    for (const auto& [old_value, replacement] : patch_.substitutions_) {
      const DiscontinuitiesAhead ahead = context_.discontinuities.AheadOf(*old_value);
      if (ahead.has_threshold) return "another rounding could flip a comparison or a whole number that follows";
      if (ahead.has_edge_past_sum || (ahead.has_edge && RegroupsSum()))
        return "another rounding could cross zero ahead of a root, a logarithm or a quotient";
      if (ahead.has_quantizer && !patch_.is_ort_fusion_) return "another rounding could flip a quantizer's steps";
    }
    return {};
  }

  // Behind a node on whose last bits runtimes differ, no model can count on an exact zero.
  bool RegroupsSum() const {
    const std::vector<const Node*> dead = patch_.FindDeadCode().nodes;
    return std::ranges::any_of(dead, [](const Node* node) { return MayCancel(*node) && !StaysOffEdge(*node); }) &&
           std::ranges::none_of(dead, [](const Node* node) { return ops::HasTrait(node->op(), ops::Trait::kInexact); });
  }

  bool MovesRounding() const {
    const Numerics numerics = context_.options.numerics;
    if (numerics != Numerics::kExact) return false;
    std::vector<const Node*> changed = patch_.FindDeadCode().nodes;
    changed.append_range(patch_.new_nodes());
    for (const auto& [old_value, replacement] : patch_.substitutions_) changed.push_back(old_value->producer());
    return std::ranges::any_of(changed,
                               [&](const Node* node) { return node != nullptr && GuardsRounding(*node, numerics); });
  }

  int64_t Cost() const {
    int64_t bytes = patch_.reserved_bytes_;
    for (const auto& [constant, position] : patch_.constants_) bytes += model_.EstimateBytes(*constant);
    for (const auto& [node, position] : patch_.nodes_) bytes += Model::EstimateBytes(*node);
    return bytes;
  }

  int64_t Savings() const {
    const Patch::DeadCode dead = patch_.FindDeadCode();
    int64_t bytes = 0;
    for (const Value* constant : dead.constants) bytes += model_.EstimateBytes(*constant);
    for (const Node* node : dead.nodes) bytes += Model::EstimateBytes(*node);
    return bytes;
  }

  std::vector<const Node*> Apply(Model& edited) {
    std::vector<const Node*> touched;
    std::vector<const Value*> maybe_unneeded;
    if (patch_.inlined_ != nullptr) {
      for (const Node& node : patch_.inlined_->nodes()) touched.push_back(&node);
      edited.Hoist(*patch_.inlined_);
    }
    for (const auto& [constant, position] : patch_.constants_)
      edited.Insert(*maybe_unneeded.emplace_back(constant), *position->graph());
    for (const auto& [node, position] : patch_.nodes_) {
      edited.InsertBefore(*touched.emplace_back(node), *position);
      maybe_unneeded.push_back(node->output(0));
      edited.header().Import(node->operation().domain, node->opset());
    }
    for (const Value* value : patch_.precomputed_) context_.precomputed.insert(value->id());
    context_.budget.Reserve(patch_.reserved_bytes_);
    for (const auto& [old_value, replacement] : patch_.substitutions_) {
      for (const Use& use : old_value->uses()) touched.push_back(&use.user());
      edited.ReplaceUses(*maybe_unneeded.emplace_back(old_value), *replacement);
      context_.discontinuities.Inherit(*old_value, *replacement);
    }
    // Whatever the other bodies hold, they never ran.
    if (patch_.inlined_ != nullptr) maybe_unneeded.append_range(edited.Erase(patch_.root_));
    touched.append_range(context_.EraseDead(edited, std::move(maybe_unneeded)));
    return touched;
  }

  Patch& patch_;
  PassContext& context_;
  Model& model_;
};

Result<Touched> Commit(Patch& patch, const Outcome& outcome, const Rule& rule) {
  return Committer(patch).Run(outcome, rule);
}

}  // namespace whittle
