// Replaces small values that are known before the model runs. Large ones wait for the materialize pass.

#include <algorithm>
#include <ranges>

#include "core/fold/constant_folder.h"
#include "core/ops/op_def.h"
#include "core/rewrite/attention_scales.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pass_context.h"
#include "core/rewrite/patch.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// A shape subgraph whose result is the same at every size => constant
Outcome FoldShape(const Node& root, Patch& patch) {
  const bool reads_shape = root.op() == Op::kShape || root.op() == Op::kSize;
  if (reads_shape && root.input(0)->shape() == nullptr) return Decline("the rank is not known");
  std::vector<Tensor> tensors;
  for (const Value* output : root.outputs()) {
    const bool is_settled =
        output != nullptr && output->facts().elements &&
        std::ranges::all_of(*output->facts().elements, [](const Dim& dim) { return dim.number().has_value(); });
    if (!is_settled) return reads_shape ? Decline("a dimension is dynamic", Remedy::kDim) : NoMatch();
    const Ints numbers(std::from_range,
                       std::views::transform(output->facts().elements.value_or(Shape()), &Dim::constant));
    tensors.push_back(Tensor::OfInts(output->dtype(), output->type().static_shape().value_or(Ints()), numbers));
  }
  std::vector<const Value*> constants;
  for (const Tensor& tensor : tensors) constants.push_back(&patch.Constant(tensor));
  return patch.Replace(constants);
}

// Whether the node would fold, were initializers that are also inputs constant.
bool WaitsForDefaults(const Node& node) {
  if (ops::DefOf(node.op()).evaluate == nullptr) return false;
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (node.input(slot) != nullptr && !IsParameter(node.input(slot))) return false;
  }
  return true;
}

Outcome WhyNotConstant(const Node& root, const Patch& patch) {
  // An operator with no inputs, or with a body, may depend on more than its inputs.
  const bool is_candidate = (root.input_count() > 0 || root.op() == Op::kConstant) && root.bodies().empty();
  if (!is_candidate) return NoMatch();
  if (!HasConstantInputs(root)) return WaitsForDefaults(root) ? Decline(kOverridable) : NoMatch();
  // That pass has its own say.
  const bool is_left_to_interpreter = patch.LacksKernel() && patch.options().numerics == Numerics::kRounding;
  return is_left_to_interpreter ? NoMatch() : Decline(patch.WhyNotFolded());
}

// Op(constants) => constants
Outcome FoldConstants(const Node& root, Patch& patch) {
  if (!root.is_needed()) return NoMatch();
  std::vector<const Value*> constants(root.outputs().size());
  for (size_t slot = 0; slot < constants.size(); ++slot) {
    const Value* output = root.output(slot);
    if (output == nullptr || !output->is_needed()) continue;
    if (!output->is_constant()) return WhyNotConstant(root, patch);
    if (output->small_contents() == nullptr) return NoMatch();
    if (IsRootOfAttentionScale(root)) return Decline(kFusersLookForScale);
    constants[slot] = &patch.Constant(*output->contents());
  }
  return patch.Replace(constants);
}

}  // namespace

std::vector<Rule> Constants() {
  using enum Exactness;
  return {
      {"fold-shapes",
       "A shape subgraph whose result is the same at every size becomes a constant",
       {},
       kBitExact,
       FoldShape},
      // Under --numerics exact, the folder admits only what changes no bit.
      {kFoldConstants, "A node with constant inputs and small outputs becomes constants", {}, kBitExact, FoldConstants},
  };
}

}  // namespace whittle::rules
